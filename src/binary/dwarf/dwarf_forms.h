// How DWARF, versions 2 to 5, encodes single values.
#pragma once

#include "base/cursor.h"

#include <dwarf.h>

/// What decides the sizes of the values in a unit.
struct dwarf_format {
	uint16_t version;
	uint8_t address_size, offset_size;
};

/// The form says what the number means. Only DW_FORM_string has text.
struct dwarf_value {
	uint32_t form;
	union {
		uint64_t number;
		const char *text;
	};
};

enum {
	VARIABLE_SIZE = -1,
	/// Enough for the header of a unit or of any table in it, up to its lists.
	DWARF_HEADER_BYTES = 48,
};

/// In bytes, or VARIABLE_SIZE.
int dwarf_form_size(struct dwarf_format format, uint64_t form);

/// An unknown form is an overrun, since nothing after it can be found.
struct dwarf_value dwarf_read_value(struct cursor *cursor, struct dwarf_format format, uint64_t form);

/// A number of SIZE bytes. Sizes that no number has are skipped, and give 0.
uint64_t dwarf_read_number(struct cursor *cursor, size_t size);

/// The length that opens a unit, which counts from after itself, and which tells the size of offsets.
uint64_t dwarf_read_length(struct cursor *cursor, struct dwarf_format *format);
