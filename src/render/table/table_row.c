#include "render/table/table_row.h"

#include "analysis/stacks.h"
#include "base/digits.h"

#include <math.h>

enum {
	/// For a number, beyond its column's width.
	NUMBER_ROOM = MOST_DECIMAL_DIGITS + DIGITS_SLACK + 8,
	SHORT_GAP = 4,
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

ALWAYS_INLINE char *put_fixed(char *at, uint64_t microseconds, uint32_t unit, int decimals, int width)
{
	at = put_decimal(at, microseconds / unit, MAX(width - decimals - 1, 0), ' ');
	*at++ = '.';
	return put_digits(at, microseconds % unit, decimals);
}

/// Most are under 100 s, and so take one conversion to digits instead of two.
ALWAYS_INLINE char *put_milliseconds(char *at, uint64_t microseconds, int width)
{
	enum {
		WHOLE_DIGITS = 8 - MILLISECOND_DECIMALS
	};
	if (UNLIKELY(microseconds >= EIGHT_DIGITS))
		return put_fixed(at, microseconds, NS_PER_MS / NS_PER_US, MILLISECOND_DECIMALS, width);
	uint64_t digits = eight_decimal_digits(microseconds), letters = digits + EACH_BYTE('0');
	int zeros = __builtin_ctzll(digits | BIT(8 * (WHOLE_DIGITS - 1))) / 8, whole = WHOLE_DIGITS - zeros;
	at = put_fill(at, ' ', MAX(width - whole - 1 - MILLISECOND_DECIMALS, 0));
	put_eight(at, letters >> 8 * zeros);
	put_eight(at + whole, '.' | letters >> 8 * WHOLE_DIGITS << 8);
	return at + whole + 1 + MILLISECOND_DECIMALS;
}

static void text_stack(struct text *out, const struct call_stack *stack, const char *between)
{
	for (size_t i = 0; i < stack->count; i++) {
		text_put(out, i ? between : "");
		text_name(out, stack->frames[i].function, 0);
	}
}

/// Appends GAP, and gives where up to MORE bytes may follow it, or NULL.
ALWAYS_INLINE char *room_after(struct text *out, const char *gap, size_t more)
{
	// Most gaps are a letter or two, for which a call costs more than the copy.
	char *at = text_room(out, SHORT_GAP + more);
	for (int i = 0; at && i < SHORT_GAP; i++, gap++) {
		if (!*gap)
			return at;
		*at++ = *gap;
	}
	if (!at)
		return NULL;
	text_end_at(out, at);
	text_put(out, gap);
	return text_room(out, more);
}

static void text_words(struct text *out, const char *words, int width)
{
	size_t start = out->count;
	text_name(out, words, MAX(width, 0));
	size_t padding = MAX(-width - (ptrdiff_t)(out->count - start), 0);
	char *at = text_room(out, padding + DIGITS_SLACK);
	if (at)
		text_end_at(out, put_fill(at, ' ', padding));
}

NEVER_INLINE void text_other_cell(struct text *out, const struct table_column *column, union table_cell cell)
{
	if (is_unknown(column->kind, cell))
		text_words(out, column->unknown ?: "-", column->width);
	else if (column->kind == CELL_TEXT)
		text_words(out, cell.text, column->width);
	else if (column->kind == CELL_SIGNED)
		text_signed(out, (int64_t)cell.number, column->width);
	else if (column->kind == CELL_ROUNDED_MILLISECONDS)
		text_format(out, "%*.3f", column->width, (double)cell.number / NS_PER_MS);
	else if (column->kind == CELL_PERCENT)
		text_format(out, "%*.2f", column->width, cell.percent);
	else
		text_stack(out, cell.stack, column->between ?: " <- ");
}

ALWAYS_INLINE void text_cell(struct text *out, const struct table_column *column, union table_cell cell)
{
	enum cell_kind kind = column->kind;
	int width = column->width;
	if (kind == CELL_STACK && !cell.stack)
		return;
	char *at = room_after(out, column->before ?: "  ", (size_t)abs(width) + NUMBER_ROOM);
	if (!at)
		return;
	if (kind == CELL_MILLISECONDS && cell.number != TABLE_UNKNOWN) {
		text_end_at(out, put_milliseconds(at, cell.number / NS_PER_US, width));
	} else if (kind == CELL_SECONDS && cell.number != TABLE_UNKNOWN) {
		text_end_at(out,
			    put_fixed(at, cell.number / NS_PER_US, NS_PER_SECOND / NS_PER_US, SECOND_DECIMALS, width));
	} else if (kind == CELL_NUMBER && cell.number != TABLE_UNKNOWN) {
		text_end_at(out, put_decimal(at, cell.number, width, column->zero_filled ? '0' : ' '));
	} else {
		text_end_at(out, at);
		text_other_cell(out, column, cell);
	}
}

void text_table_titles(struct text *out, const struct table_shape *shape)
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

void text_table_row(struct text *out, const struct table_shape *shape, const union table_cell *cells)
{
	for (const struct table_column *column = shape->columns; column->kind; column++, cells++)
		if (!column->only_in_json)
			text_cell(out, column, *cells);
	char *at = room_after(out, shape->after ?: "", 1);
	if (at) {
		*at = '\n';
		text_end_at(out, at + 1);
	}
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

void json_table_row(struct text *out, const struct table_shape *shape, const union table_cell *cells)
{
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
}
