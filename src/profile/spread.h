// How many single waits some piles stand for, and how long those were. The profile must have been collected with
// `waits_measure` among its columns. Lengths are kept to the microsecond.
#pragma once

#include "profile/keys/key.h"

/// Of the blocked waits, or of the preempted ones where there are no others: each call that blocks is then preempted
/// for a moment too, and would count twice.
struct spread {
	uint64_t count, longest_ns, p99_ns;
	bool is_blocked;
	/// From the shortest.
	const struct length_group *groups;
	size_t group_count;
};

/// A zeroed one is empty.
struct spread_sum {
	VECTOR_OF(struct length_group);
	bool is_blocked;
};

/// Both are false if there is no memory. SPREAD may be NULL.
MUST_USE bool spread_sum_add_pile(struct spread_sum *sum, const struct profile *profile, const struct pile *pile);
MUST_USE bool spread_sum_add(struct spread_sum *sum, const struct spread *spread);

/// Gives what was added, in ARENA, or NULL if that was no wait.
MUST_USE struct stint_error *spread_sum_settle(struct spread_sum *sum, struct arena *arena, const struct spread **out);

void spread_sum_release(struct spread_sum *sum);

/// That of `waits_measure`.
key_extractor extract_lengths;
