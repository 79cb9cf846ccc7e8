#include "record/runtimes/python/lines.h"

/// From 3.11, four bits of an entry's first byte say which of these it is. Those below all have one more byte.
enum entry_kind {
	ENTRY_SAME_LINE = 10,
	ENTRY_TWO_LINES_ON = 12,
	ENTRY_NO_COLUMNS,
	ENTRY_LONG,
	ENTRY_NO_PLACE,
};

enum {
	STARTS_ENTRY = 0x80,
	/// A number has six bits a byte, and this one in all but its last.
	NUMBER_GOES_ON = 0x40,
	NO_LINE_IN_3_10 = -128,
};

/// Pairs of a step in the bytecode, and the step in lines that holds from there.
static int64_t line_in_3_9(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t at = 0; cursor_left(&table) >= 2 && (at += cursor_u8(&table)) <= offset;)
		line += (int8_t)cursor_u8(&table);
	return line;
}

/// Pairs of a length of bytecode, and its step in lines.
static int64_t line_in_3_10(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);
		int8_t step = (int8_t)cursor_u8(&table);
		line += step == NO_LINE_IN_3_10 ? 0 : step;
		if (offset < end)
			return step == NO_LINE_IN_3_10 ? 0 : line;
	}
	return 0;
}

static int64_t signed_number(struct cursor *table)
{
	uint32_t number = 0;
	for (unsigned shift = 0, byte = NUMBER_GOES_ON; byte & NUMBER_GOES_ON && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		number |= byte % NUMBER_GOES_ON << shift;
	}
	return number & 1 ? -(int64_t)(number >> 1) : number >> 1;
}

static int64_t line_from_3_11(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table);) {
		uint8_t first = cursor_u8(&table);
		// The rest is columns.
		if (!(first & STARTS_ENTRY))
			continue;
		unsigned kind = first >> 3 & 0xf;
		if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
			line += signed_number(&table);
		else if (kind >= ENTRY_SAME_LINE && kind <= ENTRY_TWO_LINES_ON)
			line += kind - ENTRY_SAME_LINE;
		end += 2 * ((first & 7) + 1ULL);
		if (offset < end)
			return kind == ENTRY_NO_PLACE ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset)
{
	int64_t line = minor == 9    ? line_in_3_9(table, first_line, offset)
		       : minor == 10 ? line_in_3_10(table, first_line, offset)
				     : line_from_3_11(table, first_line, offset);
	return line > 0 && line <= UINT32_MAX ? line : 0;
}
