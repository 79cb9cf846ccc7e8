#include "binary/elf/unpack.h"

#include "base/file.h"
#include "base/words.h"

#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
	STEP = 256 << 10
};

/// Appends all that the bytes hold. False if they are damaged, or there is no more room.
typedef bool unpacker(const void *bytes, size_t size, struct text *out);

static void *next_room(struct text *out)
{
	return out->count < MOST_UNPACKED_BYTES ? text_room(out, STEP) : NULL;
}

static bool unpack_xz(const void *bytes, size_t size, struct text *out)
{
	lzma_stream stream = { .next_in = bytes, .avail_in = size };
	lzma_ret result = lzma_stream_decoder(&stream, MOST_UNPACKED_BYTES, 0);
	while (result == LZMA_OK && (stream.next_out = next_room(out))) {
		stream.avail_out = STEP;
		result = lzma_code(&stream, LZMA_FINISH);
		out->count += STEP - stream.avail_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

static bool unpack_gzip(const void *bytes, size_t size, struct text *out)
{
	z_stream stream = { .next_in = bytes, .avail_in = size };
	int result = inflateInit2(&stream, 16 + MAX_WBITS);
	while (result == Z_OK && (stream.next_out = next_room(out))) {
		stream.avail_out = STEP;
		result = inflate(&stream, Z_NO_FLUSH);
		out->count += STEP - stream.avail_out;
	}
	inflateEnd(&stream);
	return result == Z_STREAM_END;
}

static bool unpack_zstd(const void *bytes, size_t size, struct text *out)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer input = { bytes, size };
	size_t result = 1;
	for (void *room; stream && result && !ZSTD_isError(result) && (room = next_room(out));) {
		ZSTD_outBuffer output = { room, STEP };
		result = ZSTD_decompressStream(stream, &output, &input);
		out->count += output.pos;
		if (!output.pos && input.pos == input.size)
			break;
	}
	ZSTD_freeDStream(stream);
	return !result;
}

struct stint_error *unpack_elf(const void *bytes, size_t size, const char *name, struct elf_file **out)
{
	// The first bytes of the three formats differ, and each library checks the rest.
	uint8_t first = size ? *(const uint8_t *)bytes : 0;
	unpacker *unpack = first == 0x1f ? unpack_gzip : first == 0x28 ? unpack_zstd : unpack_xz;
	SCOPED(text) contents = { 0 };
	if (!unpack(bytes, size, &contents)) {
		TRY_ALLOC(!contents.failed);
		if (contents.count >= MOST_UNPACKED_BYTES)
			return error_new(STINT_ERROR_LIMIT, "%s unpacks to more than the limit of %d MiB", name,
					 MOST_UNPACKED_BYTES >> 20);
		return error_new(STINT_ERROR_DAMAGED, "%s is damaged, and cannot be unpacked", name);
	}
	TRY(elf_file_over(contents.items, contents.count, name, out));
	(*out)->owned_bytes = TAKE(contents.items);
	return NULL;
}

struct stint_error *unpack_open_elf(const char *path, struct elf_file **out)
{
	if (!ends_with(path, ".ko.xz") && !ends_with(path, ".ko.zst") && !ends_with(path, ".ko.gz"))
		return elf_file_open(path, out);
	SCOPED(text) packed = { 0 };
	TRY(file_read_all(path, MOST_UNPACKED_BYTES, &packed));
	return unpack_elf(packed.items, packed.count, path, out);
}
