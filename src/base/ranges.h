// Lists of ranges of numbers, such as CPUs, pids or times.
#pragma once

#include "base/vector.h"

/// Both ends are included.
struct range {
	uint64_t first, last;
};

struct ranges {
	VECTOR_OF(struct range);
};

/// An empty list allows everything.
static inline bool ranges_allow(const struct ranges *ranges, uint64_t value)
{
	FOR_EACH(range, ranges)
		if (value >= range->first && value <= range->last)
			return true;
	return !ranges->count;
}
