// Reads the input as a program with DWARF, and asks for the frames along its code.
#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/source.h"

enum {
	MOST_QUESTIONS = 256
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static size_t length_of(const char *text)
{
	return text ? strlen(text) : 0;
}

static void check_frames(const struct debug_frames *frames)
{
	FOR_EACH(frame, frames) {
		volatile size_t length =
			length_of(frame->file.base) + length_of(frame->file.folder) + length_of(frame->file.name);
		(void)length;
		if (!length_of(frame->name) != (frame == VECTOR_LAST(frames)))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	OWNED(elf_file) elf = NULL;
	stint_error_free(elf_file_over(bytes, size, "input", &elf));
	const struct elf_section *code = elf ? elf_section_named(elf, ".text") : NULL;
	if (!code)
		return 0;
	uint64_t start = code->address, step = code->size / MOST_QUESTIONS + 1;
	OWNED(debug_info) info = debug_info_new(TAKE(elf), "input", NULL);
	AUTO_VECTOR struct debug_frames frames = { 0 };
	for (size_t i = 0; info && i < MOST_QUESTIONS; i++) {
		debug_info_at(info, start + i * step, SOURCE_INLINES | SOURCE_LINES, &frames);
		check_frames(&frames);
	}
	return 0;
}
