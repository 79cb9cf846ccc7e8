#include "render/table/table_writer.h"

#include "analysis/stacks.h"
#include "base/digits.h"

#include <math.h>

enum {
	WORTH_WRITING = 128 << 10,
	/// For a number, beyond its column's width.
	NUMBER_ROOM = MOST_DECIMAL_DIGITS + DIGITS_SLACK + 8,
	MILLISECOND_DECIMALS = 3,
	SECOND_DECIMALS = 6
};

static bool is_unknown(enum cell_kind kind, union table_cell cell)
{
	return kind == CELL_TEXT      ? !cell.text
	       : kind == CELL_STACK   ? !cell.stack
	       : kind == CELL_PERCENT ? !isfinite(cell.percent)
				      : kind != CELL_SIGNED && cell.number == TABLE_UNKNOWN;
}

ALWAYS_INLINE void text_fixed(struct text *out, uint64_t microseconds, uint32_t unit, int decimals, int width)
{
	char *at = text_room(out, (size_t)width + NUMBER_ROOM);
	if (!at)
		return;
	at = put_decimal(at, microseconds / unit, MAX(width - decimals - 1, 0), ' ');
	*at++ = '.';
	text_end_at(out, put_digits(at, microseconds % unit, decimals));
}

static void text_stack(struct text *out, const struct call_stack *stack, const char *between)
{
	for (size_t i = 0; i < stack->count; i++) {
		text_put(out, i ? between : "");
		text_name(out, stack->frames[i].function, 0);
	}
}

/// Most are a letter or two, for which a call costs more than the copy.
static inline void text_gap(struct text *out, const char *gap)
{
	for (; *gap; gap++)
		text_char(out, *gap);
}

static void text_cell(struct text *out, const struct table_column *column, union table_cell cell)
{
	if (column->kind == CELL_STACK && !cell.stack)
		return;
	text_gap(out, column->before ?: "  ");
	if (is_unknown(column->kind, cell)) {
		text_name(out, column->unknown ?: "-", column->width);
		return;
	}
	switch (column->kind) {
	case CELL_TEXT:
		text_name(out, cell.text, column->width);
		break;
	case CELL_NUMBER:
		text_decimal(out, cell.number, column->width, column->zero_filled ? '0' : ' ');
		break;
	case CELL_SIGNED:
		text_signed(out, (int64_t)cell.number, column->width);
		break;
	case CELL_MILLISECONDS:
		text_fixed(out, cell.number / NS_PER_US, NS_PER_MS / NS_PER_US, MILLISECOND_DECIMALS, column->width);
		break;
	case CELL_ROUNDED_MILLISECONDS:
		text_format(out, "%*.3f", column->width, (double)cell.number / NS_PER_MS);
		break;
	case CELL_SECONDS:
		text_fixed(out, cell.number / NS_PER_US, NS_PER_SECOND / NS_PER_US, SECOND_DECIMALS, column->width);
		break;
	case CELL_PERCENT:
		text_format(out, "%*.2f", column->width, cell.percent);
		break;
	case CELL_STACK:
		text_stack(out, cell.stack, column->between ?: " <- ");
		break;
	}
}

static void text_titles(struct text *out, const struct table_shape *shape)
{
	size_t start = out->count, end = start;
	for (const struct table_column *column = shape->columns; column->kind; column++) {
		if (column->only_in_json)
			continue;
		text_repeat(out, ' ', (ptrdiff_t)strlen(column->before ?: "  "));
		text_name(out, column->title ?: "", column->width);
		end = column->title ? out->count : end;
	}
	out->count = end;
	text_repeat(out, '\n', end > start);
}

static void drain(struct table_writer *writer, size_t least)
{
	if (writer->error)
		writer->out.count = 0;
	else if (writer->out.count >= least)
		writer->error = text_flush(&writer->out, writer->fd);
}

static bool has_titles(const struct table_shape *shape)
{
	const struct table_column *column = shape->columns;
	while (column->kind && !column->title)
		column++;
	return column->kind;
}

static void write_text_row(struct table_sink *sink, const struct table_shape *shape, const union table_cell *cells)
{
	struct table_writer *writer = (struct table_writer *)sink;
	struct text *out = &writer->out;
	if (!shape->only_in_json) {
		if (shape != writer->shape && has_titles(shape))
			text_titles(out, shape);
		writer->shape = shape;
		for (const struct table_column *column = shape->columns; column->kind; column++, cells++)
			if (!column->only_in_json)
				text_cell(out, column, *cells);
		text_gap(out, shape->after ?: "");
		text_char(out, '\n');
	}
	drain(writer, WORTH_WRITING);
}

static void json_stack(struct text *out, const struct call_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		text_put(out, i ? ",{\"function\":" : "[{\"function\":");
		text_json_string(out, stack->frames[i].function);
		text_put(out, ",\"file\":");
		text_json_string(out, stack->frames[i].file);
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void json_cell(struct text *out, enum cell_kind kind, union table_cell cell)
{
	if (is_unknown(kind, cell))
		text_put(out, "null");
	else if (kind == CELL_TEXT)
		text_json_string(out, cell.text);
	else if (kind == CELL_STACK)
		json_stack(out, cell.stack);
	else if (kind == CELL_PERCENT)
		text_format(out, "%.2f", cell.percent);
	else if (kind == CELL_SIGNED)
		text_signed(out, (int64_t)cell.number, 0);
	else
		text_decimal(out, cell.number, 0, ' ');
}

static void write_json_row(struct table_sink *sink, const struct table_shape *shape, const union table_cell *cells)
{
	struct table_writer *writer = (struct table_writer *)sink;
	struct text *out = &writer->out;
	text_put(out, "{\"row\":");
	text_json_string(out, shape->name);
	for (const struct table_column *column = shape->columns; column->kind; column++, cells++) {
		if (!column->key)
			continue;
		text_put(out, ",\"");
		text_put(out, column->key);
		text_put(out, "\":");
		json_cell(out, column->kind, *cells);
	}
	text_put(out, "}\n");
	drain(writer, WORTH_WRITING);
}

static struct stint_error *flush(struct table_sink *sink)
{
	struct table_writer *writer = (struct table_writer *)sink;
	drain(writer, 0);
	return TAKE(writer->error);
}

void table_writer_init(struct table_writer *writer, int fd, bool json, bool colour)
{
	*writer = (struct table_writer){
		{ json ? write_json_row : write_text_row, json ? NULL : &writer->out, colour, flush }, fd
	};
}

void table_writer_release(struct table_writer *writer)
{
	text_release(&writer->out);
	stint_error_free(TAKE(writer->error));
}
