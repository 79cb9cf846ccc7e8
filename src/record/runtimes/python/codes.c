#include "record/runtimes/python/codes.h"

#include "base/bisect.h"
#include "record/runtimes/python/lines.h"

void python_codes_release(struct python_codes *codes)
{
	FOR_EACH(code, &codes->known)
		free(code->table);
	SET_RELEASE(&codes->known);
	SET_RELEASE(&codes->by_address);
	VECTOR_RELEASE(&codes->ranges);
}

static void text_letter(struct text *out, uint32_t letter)
{
	// Python keeps a byte of a path that is not UTF-8 as half of a surrogate pair.
	if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) {
		text_char(out, (char)(letter ?: '?'));
		return;
	}
	unsigned more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
	text_char(out, (char)(0xff80 >> more | letter >> 6 * more));
	while (more--)
		text_char(out, (char)(0x80 | (letter >> 6 * more & 0x3f)));
}

/// Appends it as UTF-8, with a NUL.
static bool text_python_string(struct text *out, const uint8_t *letters, size_t room, struct python_string shape)
{
	if (shape.bytes > room || (shape.width != 1 && shape.width != 2 && shape.width != 4))
		return false;
	for (size_t at = 0; at + shape.width <= shape.bytes; at += shape.width)
		text_letter(out, shape.width == 1   ? letters[at]
				 : shape.width == 2 ? load_u16(letters + at)
						    : load_u32(letters + at));
	text_char(out, '\0');
	return true;
}

bool python_codes_add(struct python_codes *codes, struct cursor message, uint64_t time)
{
	struct python_code sent;
	const void *head = cursor_take(&message, 1, offsetof(struct python_code, table));
	if (!head)
		return true;
	memcpy(&sent, head, offsetof(struct python_code, table));
	const void *table = cursor_take(&message, sent.table_bytes, 1);
	if (!table || SET_FIND(&codes->known, sent.key))
		return python_codes_place(codes, sent.key, sent.bytecode, time);
	SCOPED(text) kept = { 0 };
	text_bytes(&kept, table, sent.table_bytes);
	if (!text_python_string(&kept, sent.name, sizeof(sent.name), sent.name_shape))
		return true;
	size_t file = kept.count;
	if (!text_python_string(&kept, sent.file, sizeof(sent.file), sent.file_shape))
		return true;
	struct code_at_address *at = kept.failed ? NULL : SET_ADD(&codes->by_address, sent.address);
	struct known_python_code *code = at ? SET_ADD(&codes->known, sent.key) : NULL;
	if (!code)
		return false;
	at->code = sent.key;
	char *bytes = TAKE(kept.items);
	*code = (struct known_python_code){
		sent.key,
		sent.address,
		sent.bytecode,
		sent.length,
		sent.table_bytes,
		(uint8_t *)bytes,
		{ .first_line = sent.first_line, bytes + sent.table_bytes, bytes + file },
		.last_offset = NO_OFFSET,
	};
	return python_codes_place(codes, sent.key, sent.bytecode, time);
}

bool python_codes_place(struct python_codes *codes, uint64_t key, uint64_t start, uint64_t time)
{
	const struct known_python_code *code = SET_FIND(&codes->known, key);
	if (!code || start + code->length <= start)
		return true;
	if (!VECTOR_RESERVE(&codes->ranges, 1))
		return false;
	const struct bytecode_range range = { start, start + code->length, key, time };
	struct bytecode_range *ranges = codes->ranges.items;
	size_t first = BISECT(codes->ranges.count, at, ranges[at].end <= range.start), end = first;
	while (end < codes->ranges.count && ranges[end].start < range.end)
		end++;
	if (end != first + 1)
		memmove(ranges + first + 1, ranges + end, (codes->ranges.count - end) * sizeof(range));
	codes->ranges.count += first + 1 - end;
	ranges[first] = range;
	return true;
}

struct bytecode_range *python_codes_range(const struct python_codes *codes, uint64_t pointer)
{
	size_t at = BISECT(codes->ranges.count, place, codes->ranges.items[place].end < pointer);
	return at < codes->ranges.count && codes->ranges.items[at].start <= pointer ? &codes->ranges.items[at] : NULL;
}

void python_codes_drop_range(struct python_codes *codes, struct bytecode_range *range)
{
	memmove(range, range + 1, (VECTOR_LAST(&codes->ranges) - range) * sizeof(*range));
	codes->ranges.count--;
}

bool python_code_frame(struct known_python_code *code, unsigned minor, uint32_t offset, struct frame_names *names,
		       uint64_t *frame)
{
	if (!code->is_numbered) {
		struct runtime_function function = code->function;
		if (!frame_names_number(names, &function))
			return false;
		code->function.number = function.number;
		code->is_numbered = true;
	}
	if (offset != NO_OFFSET && offset != code->last_offset) {
		code->last_offset = offset;
		code->last_line = python_line_at(minor, cursor_over(code->table, code->table_bytes),
						 code->function.first_line, offset);
	}
	*frame = runtime_frame(code->function.number, offset == NO_OFFSET ? 0 : code->last_line);
	return true;
}
