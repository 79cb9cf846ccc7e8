// One unit's table of lines.
#pragma once

#include "binary/dwarf/dwarf_ranges.h"

/// Its path is made of these parts, from the last one that is absolute. Any may be NULL; the name, if it is unknown.
struct dwarf_path {
	const char *base, *folder, *name;
};

/// It holds from its address up to that of the next row.
struct line_row {
	uint64_t address;
	uint32_t file, line;
};

/// A run of rows with rising addresses.
struct line_sequence {
	uint32_t first, end;
};

/// A zeroed one is empty.
struct dwarf_lines {
	VECTOR(struct dwarf_path) files;
	VECTOR(struct line_row) rows;
	VECTOR(struct line_sequence) sequences;
	/// Their values are the numbers of sequences.
	struct address_ranges ranges;
};

/// False if the table is damaged. The sequences before the damage are kept.
MUST_USE bool dwarf_lines_read(const struct dwarf_unit *unit, struct dwarf_lines *lines);
void dwarf_lines_release(struct dwarf_lines *lines);

/// NULL if there is none.
const struct line_row *dwarf_lines_at(const struct dwarf_lines *lines, uint64_t address);

static inline struct dwarf_path dwarf_lines_file(const struct dwarf_lines *lines, uint32_t file)
{
	return file < lines->files.count ? lines->files.items[file] : (struct dwarf_path){ 0 };
}
