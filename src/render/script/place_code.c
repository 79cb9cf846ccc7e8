#include "render/script/place_code.h"

#include <elf.h>

void place_code_release(struct place_code *code)
{
	source_files_release(&code->sources);
}

struct cursor place_instruction(struct place_code *code, const struct place *place)
{
	struct effect_reader *reader = &code->instructions;
	unsigned machine = place->binary ? binary_code_machine(place->binary) : EM_NONE;
	if (machine != EM_X86_64 && machine != EM_AARCH64)
		return cursor_over(NULL, 0);
	if (reader->binary != place->binary) {
		reader->binary = place->binary;
		reader->page = (struct code_page){ 0 };
	}
	struct effect effect;
	if (!effect_at(reader, place->offset, &effect))
		return cursor_over(NULL, 0);
	return cursor_over(effect_reader_bytes(reader, place->offset).at, effect.size);
}

const struct source_line *place_source_line(const struct place *place)
{
	if (!place->binary || !binary_has_source(place->binary))
		return NULL;
	const struct source_frame *frame = binary_source_at(place->binary, place_symbol(place), place->offset, false,
							    SOURCE_LINES | SOURCE_FULL_PATHS);
	return frame ? frame->line : NULL;
}

bool text_place_source(struct text *out, struct place_code *code, const struct place *place,
		       const struct source_line *line)
{
	const struct source_file *file = source_files_get(&code->sources, &(struct source_search){ 0 },
							  binary_identity(place->binary)->path, line->file);
	out->failed |= !file;
	return file && text_source_file_line(out, file, line->number);
}
