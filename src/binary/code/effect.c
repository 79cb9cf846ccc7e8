#include "binary/code/effect.h"

struct cursor effect_reader_bytes(struct effect_reader *reader, uint64_t offset)
{
	struct code_page *page = &reader->page;
	if (!page->is_function && offset - page->key >= MIN(page->size, CODE_PAGE_BYTES))
		*page = binary_code_page(reader->binary, offset);
	uint64_t into = offset - page->key;
	return into < page->size ? cursor_over(page->bytes + into, page->size - into) : (struct cursor){ 0 };
}

bool effect_at(struct effect_reader *reader, uint64_t offset, struct effect *effect)
{
	struct cursor code = effect_reader_bytes(reader, offset);
	*effect = (struct effect){ 0 };
	if (binary_code_machine(reader->binary) == EM_X86_64)
		return cursor_left(&code) && effect_on_x86_64(reader, code, offset, effect);
	if (offset % sizeof(uint32_t) || cursor_left(&code) < sizeof(uint32_t))
		return false;
	effect_on_arm64(load_u32(code.at), offset, effect);
	return true;
}
