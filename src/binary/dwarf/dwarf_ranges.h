// The addresses that an entry covers.
#pragma once

#include "binary/dwarf/address_ranges.h"
#include "binary/dwarf/dwarf_units.h"

enum {
	/// Entries may share a list, so a small file could otherwise fill a table without end.
	MOST_RANGES = 1 << 24
};

/// Adds them to RANGES, each with VALUE, but for those of code that the linker discarded. False if they are damaged.
MUST_USE bool dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t value,
			       struct address_ranges *ranges);

/// Likewise, for one range. Linkers put discarded code at 0, or where its end wraps.
MUST_USE static inline bool dwarf_add_range(struct address_ranges *ranges, uint64_t start, uint64_t end, uint32_t value)
{
	return !start || start >= end ||
	       (ranges->count < MOST_RANGES && VECTOR_PUSH(ranges, (struct address_range){ start, end, value }));
}
