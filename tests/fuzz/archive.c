// Reads the input as an archive, and prints its samples with the names, lines and inlined frames that it holds.
#include "base/tar.h"
#include "binary/dwarf/source.h"
#include "fuzz/input.h"
#include "render/script/script.h"

#include <fcntl.h>

enum {
	CHECKSUM_OFFSET = 148,
	CHECKSUM_BYTES = 8,
	MAGIC_OFFSET = 257,
};

/// Otherwise hardly any change to a header would be looked at.
static void mend_checksums(uint8_t *bytes, size_t size)
{
	for (; size >= TAR_BLOCK; bytes += TAR_BLOCK, size -= TAR_BLOCK) {
		if (memcmp(bytes + MAGIC_OFFSET, "ustar", strlen("ustar")) != 0)
			continue;
		memset(bytes + CHECKSUM_OFFSET, ' ', CHECKSUM_BYTES);
		unsigned sum = 0;
		for (size_t i = 0; i < TAR_BLOCK; i++)
			sum += bytes[i];
		snprintf((char *)bytes + CHECKSUM_OFFSET, CHECKSUM_BYTES, "%06o", sum % (1 << 18));
	}
}

static struct stint_error *script(const char *path)
{
	static const struct filter everything;
	OWNED(stream) stream = NULL;
	// No path in the input is to reach a real file.
	TRY(stream_open(&(struct stream_options){ path, { .symfs = "/proc/self/fdinfo" }, 1 }, &stream));
	const struct script_options options = { .most_frames = SIZE_MAX,
						.source = SOURCE_INLINES | SOURCE_LINES,
						.filter = &everything };
	AUTO_CLOSE int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	TRY(write_script(stream, &options, sink));
	return stream_note_missing(stream, MISSING_ANYTHING);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE uint8_t *mended = malloc(size + 1);
	if (!mended)
		return 0;
	mend_checksums(memcpy(mended, bytes, size), size);
	char path[32];
	AUTO_CLOSE int fd = file_with(mended, size, path);
	stint_error_free(script(path));
	return 0;
}
