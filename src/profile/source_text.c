#include "profile/source_text.h"

#include "base/numbers.h"

#define NO_LINE "??:0"

void text_source_line(struct text *out, const struct source_line *line, const struct binary *binary, uint64_t offset)
{
	text_name(out, line ? line->file : binary_short_name(binary), 0);
	if (line) {
		text_char(out, ':');
		text_decimal(out, line->number, 0, ' ');
	} else {
		text_char(out, '[');
		text_hex(out, offset, 0, ' ');
		text_char(out, ']');
	}
}

static void text_decimal_offset(struct text *out, const struct frame *frame)
{
	text_char(out, '+');
	text_decimal(out, frame_function_offset(frame), 0, ' ');
}

void text_line_cell(struct text *out, const struct frame *frame)
{
	if (!frame->key.binary) {
		text_put(out, NO_LINE);
	} else if (frame_line(frame) || !frame->symbol) {
		text_source_line(out, frame_line(frame), frame->key.binary, frame->key.offset);
	} else {
		text_name(out, binary_symbol_name(frame->key.binary, frame->symbol), 0);
		text_decimal_offset(out, frame);
	}
}

static void text_tree_place(struct text *out, const struct frame *frame, enum tree_key key)
{
	if (key == TREE_BY_FUNCTION || !frame->symbol)
		return;
	text_char(out, ' ');
	if (frame_line(frame))
		text_source_line(out, frame_line(frame), NULL, 0);
	else if (key == TREE_BY_ADDRESS)
		text_decimal_offset(out, frame);
	else
		text_put(out, NO_LINE);
}

void text_frame_name(struct text *out, const struct frame *frame, enum tree_key key)
{
	if (frame->symbol)
		text_name(out, binary_symbol_name(frame->key.binary, frame->symbol), 0);
	else
		text_address(out, frame->key.address, 0);
	text_tree_place(out, frame, key);
	if (frame->key.inlined)
		text_put(out, INLINED_TAG);
}
