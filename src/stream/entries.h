// Lists of records that are waiting to be handled, and their order.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct entry {
	const uint8_t *record;
	/// Its time, but no earlier than what had been handled when it was read; so a record without one, or one that
	/// broke the promise of the rounds, is handled where it stands.
	uint64_t time;
	/// Its position among the records, which settles equal times.
	uint64_t sequence;
	uint32_t event;
	/// The reader's block that holds it.
	uint32_t block;
};

struct entries {
	VECTOR_OF(struct entry);
};

/// Rings interleave unpredictably, so this has no branch.
static inline bool entry_precedes(const struct entry *a, const struct entry *b)
{
	return (a->time < b->time) | ((a->time == b->time) & (a->sequence < b->sequence));
}

/// Sorts by merging the runs that are in order already, as each ring's records are. SCRATCH is kept for next time.
MUST_USE struct stint_error *entries_sort(struct entries *entries, struct entries *scratch);

/// Moves the entries that are later than TIME to the end of LATER. None before FIRST is. Both keep their order.
MUST_USE struct stint_error *entries_defer(struct entries *entries, size_t first, uint64_t time, struct entries *later);

static inline void entries_exchange(struct entries *a, struct entries *b)
{
	struct entries kept = *a;
	*a = *b;
	*b = kept;
}
