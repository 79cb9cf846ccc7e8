#include "binary/dwarf/dwarf_ranges.h"

enum {
	MOST_LIST_ENTRY_BYTES = 32
};

/// Before version 5: pairs of offsets from a base, which a pair that starts with all ones replaces.
static bool add_pairs(const struct dwarf_unit *unit, uint64_t offset, uint32_t value, struct address_ranges *ranges)
{
	size_t size = unit->format.address_size;
	for (uint64_t base = unit->base_address;; offset += 2 * size) {
		struct cursor pair = debug_view(&unit->skeleton->file->sections, DEBUG_RANGES, offset, 2 * size);
		uint64_t start = dwarf_read_number(&pair, size), end = dwarf_read_number(&pair, size);
		if (pair.overrun || (!start && !end))
			return !pair.overrun;
		if (start == UINT64_MAX >> (64 - 8 * size))
			base = end;
		else if (!dwarf_add_range(ranges, base + start, base + end, value))
			return false;
	}
}

static uint64_t read_address(const struct dwarf_unit *unit, struct cursor *entry, bool indexed)
{
	return dwarf_address(unit, dwarf_read_value(entry, unit->format, indexed ? DW_FORM_addrx : DW_FORM_addr));
}

static bool add_list(const struct dwarf_unit *unit, uint64_t offset, uint32_t value, struct address_ranges *ranges)
{
	bool discarded = false;
	for (uint64_t base = unit->base_address;;) {
		struct cursor entry = debug_view(&unit->file->sections, DEBUG_RNGLISTS, offset, MOST_LIST_ENTRY_BYTES);
		const uint8_t *first = entry.at;
		uint64_t start = 0, end = 0;
		uint8_t kind = cursor_u8(&entry);
		switch (kind) {
		case DW_RLE_end_of_list:
			return !entry.overrun;
		case DW_RLE_base_address:
		case DW_RLE_base_addressx:
			base = read_address(unit, &entry, kind == DW_RLE_base_addressx);
			discarded = !base || base == UINT64_MAX;
			break;
		case DW_RLE_start_end:
		case DW_RLE_startx_endx:
			start = read_address(unit, &entry, kind == DW_RLE_startx_endx);
			end = read_address(unit, &entry, kind == DW_RLE_startx_endx);
			break;
		case DW_RLE_start_length:
		case DW_RLE_startx_length:
			start = read_address(unit, &entry, kind == DW_RLE_startx_length);
			end = start + cursor_uleb(&entry);
			break;
		case DW_RLE_offset_pair:
			start = base + cursor_uleb(&entry);
			end = base + cursor_uleb(&entry);
			start = discarded ? 0 : start;
			break;
		default:
			return false;
		}
		if (entry.overrun || !dwarf_add_range(ranges, start, end, value))
			return false;
		offset += entry.at - first;
	}
}

bool dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t value,
		      struct address_ranges *ranges)
{
	struct dwarf_value list = entry->values[SLOT_RANGES], high = entry->values[SLOT_HIGH_PC];
	if (!list.form) {
		// A high end that is no address is a length.
		uint64_t start = dwarf_address(unit, entry->values[SLOT_LOW_PC]), end = dwarf_address(unit, high);
		return dwarf_add_range(ranges, start, end ? end : start + high.number, value);
	}
	if (list.form != DW_FORM_rnglistx)
		return (unit->format.version < 5 ? add_pairs : add_list)(unit, unit->ranges_base + list.number, value,
									 ranges);
	size_t size = unit->format.offset_size;
	struct cursor slot =
		debug_view(&unit->file->sections, DEBUG_RNGLISTS, unit->rnglists_base + list.number * size, size);
	uint64_t offset = unit->rnglists_base + dwarf_read_number(&slot, size);
	return !slot.overrun && add_list(unit, offset, value, ranges);
}
