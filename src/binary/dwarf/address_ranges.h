// Ranges of addresses that may nest or overlap, each with a value. Add them, seal the table, and then search it.
#pragma once

#include "base/vector.h"

struct address_range {
	uint64_t start, end;
	uint32_t value;
	/// Private: the latest earlier range that reaches past this one's start, + 1.
	uint32_t outer;
};

/// A zeroed one is empty.
struct address_ranges {
	VECTOR_OF(struct address_range);
};

void address_ranges_seal(struct address_ranges *ranges);

/// Of the ranges that hold ADDRESS, the one that starts last, and of those the one with the greatest value. Or NULL.
const struct address_range *address_ranges_at(const struct address_ranges *ranges, uint64_t address);

/// The one after RANGE in that order, or NULL.
const struct address_range *address_ranges_next(const struct address_ranges *ranges, const struct address_range *range,
						uint64_t address);
