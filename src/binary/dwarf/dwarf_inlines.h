// The inlined calls of one unit, by address.
#pragma once

#include "binary/dwarf/dwarf_ranges.h"

struct inlined_call {
	/// Refers to the entry of the function that was called.
	struct dwarf_value function;
	/// The inlined call that it stands in, + 1. It is 0 if it stands in a real function.
	uint32_t caller, depth;
	/// Where it stands. The file is one of the unit's table of lines.
	uint32_t file, line;
};

/// A zeroed one is empty.
struct dwarf_inlines {
	VECTOR(struct inlined_call) calls;
	struct address_ranges ranges;
};

/// False if the unit is damaged. What came before the damage is kept.
MUST_USE bool dwarf_inlines_read(struct dwarf_unit *unit, struct dwarf_inlines *inlines);
void dwarf_inlines_release(struct dwarf_inlines *inlines);

/// The innermost call whose code is at ADDRESS, or NULL.
const struct inlined_call *dwarf_inlines_at(const struct dwarf_inlines *inlines, uint64_t address);

static inline const struct inlined_call *inlined_caller(const struct dwarf_inlines *inlines,
							const struct inlined_call *call)
{
	return call->caller ? &inlines->calls.items[call->caller - 1] : NULL;
}

/// The function's mangled name if it has one, or else the one in its source. NULL if neither can be found.
const char *inlined_name(struct dwarf_unit *unit, const struct inlined_call *call);
