#include "binary/dwarf/dwarf_inlines.h"

#include "binary/demangle.h"

enum {
	/// From a call to a function, to its declaration, and so on. Damage could make that a circle.
	MOST_NAME_STEPS = 8
};

/// In place of a caller: outside every function, or in one that the linker discarded.
#define NO_CODE UINT32_MAX

/// Reads a function's entry, and gives the caller of what is in it.
static uint32_t enter_function(struct dwarf_unit *unit, const struct dwarf_shape *shape, struct cursor *entries,
			       struct dwarf_inlines *inlines)
{
	struct dwarf_entry entry;
	dwarf_read_entry(unit, shape, entries, &entry);
	size_t before = inlines->ranges.count;
	entries->overrun |= !dwarf_add_ranges(unit, &entry, 0, &inlines->ranges);
	bool kept = inlines->ranges.count > before;
	inlines->ranges.count = before;
	return kept ? 0 : NO_CODE;
}

/// Likewise, for an inlined call.
static uint32_t enter_call(struct dwarf_unit *unit, const struct dwarf_shape *shape, struct cursor *entries,
			   uint32_t caller, struct dwarf_inlines *inlines)
{
	struct dwarf_entry entry;
	dwarf_read_entry(unit, shape, entries, &entry);
	struct inlined_call call = { entry.values[SLOT_ORIGIN], caller,
				     caller ? inlines->calls.items[caller - 1].depth + 1 : 0,
				     entry.values[SLOT_CALL_FILE].number, entry.values[SLOT_CALL_LINE].number };
	if (entries->overrun || !VECTOR_PUSH(&inlines->calls, call) ||
	    !dwarf_add_ranges(unit, &entry, inlines->calls.count - 1, &inlines->ranges))
		entries->overrun = true;
	return inlines->calls.count;
}

bool dwarf_inlines_read(struct dwarf_unit *unit, struct dwarf_inlines *inlines)
{
	// Functions may stand in types and in other functions, so no entry can be passed over with its children.
	struct cursor entries = dwarf_entries_from(unit, unit->first_entry);
	AUTO_VECTOR VECTOR(uint32_t) outer_callers = { 0 };
	for (uint32_t caller = NO_CODE; cursor_left(&entries);) {
		const struct dwarf_shape *shape = dwarf_next_shape(unit, &entries);
		if (!shape) {
			caller = outer_callers.count ? outer_callers.items[--outer_callers.count] : NO_CODE;
			continue;
		}
		uint32_t inner = shape->tag == DW_TAG_subprogram ? NO_CODE : caller;
		if (shape->tag == DW_TAG_subprogram && shape->has_code)
			inner = enter_function(unit, shape, &entries, inlines);
		else if (shape->tag == DW_TAG_inlined_subroutine && caller != NO_CODE)
			inner = enter_call(unit, shape, &entries, caller, inlines);
		else
			dwarf_skip_entry(unit, shape, &entries);
		if (shape->has_children) {
			entries.overrun |= !VECTOR_PUSH(&outer_callers, caller);
			caller = inner;
		}
	}
	address_ranges_seal(&inlines->ranges);
	return !entries.overrun;
}

void dwarf_inlines_release(struct dwarf_inlines *inlines)
{
	VECTOR_RELEASE(&inlines->calls);
	VECTOR_RELEASE(&inlines->ranges);
}

const struct inlined_call *dwarf_inlines_at(const struct dwarf_inlines *inlines, uint64_t address)
{
	const struct inlined_call *deepest = NULL;
	for (const struct address_range *range = address_ranges_at(&inlines->ranges, address); range;
	     range = address_ranges_next(&inlines->ranges, range, address)) {
		const struct inlined_call *call = &inlines->calls.items[range->value];
		if (!deepest || call->depth >= deepest->depth)
			deepest = call;
	}
	return deepest;
}

const char *inlined_name(struct dwarf_unit *unit, const struct inlined_call *call)
{
	const char *name = NULL;
	struct dwarf_entry entry;
	struct dwarf_value reference = call->function;
	for (size_t step = 0; step < MOST_NAME_STEPS && (unit = dwarf_follow(unit, reference, &entry)); step++) {
		// In C, a linkage name is an alias such as __GI_strlen.
		const char *linkage_name = dwarf_text(unit, entry.values[SLOT_LINKAGE_NAME]);
		if (linkage_name && looks_mangled(linkage_name))
			return linkage_name;
		name = name ? name : dwarf_text(unit, entry.values[SLOT_NAME]);
		reference = entry.values[SLOT_ORIGIN];
	}
	return name && *name ? name : NULL;
}
