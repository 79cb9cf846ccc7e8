// One worker's sums of samples by context, leaf and callers.
//
// It counts first and names later: a call chain is hashed as it stands in the record, and only one that no worker has
// seen is walked. So a pile may have the stack of another worker's profile, and until those are merged it knows its
// stack by a number that tells both. A chain that the kernel walked is mended then too, once.
#pragma once

#include "profile/collect/chain_cache.h"
#include "profile/collect/place_frames.h"
#include "stream/walk_chains.h"

/// Whose a chain is, and when. Neighbours often share one.
struct chain_origin {
	struct task task;
	const struct recorded_event *format;
	moment_t moment;
	int32_t pid, tid;
};

/// A chain that is yet to be looked up, with all that walking it needs.
struct waiting_chain {
	struct chain_hash hash;
	struct chain_walk walk;
	/// If the kernel walked it: the chain with its leaf. Otherwise it is empty.
	struct words walked;
	const struct chain_origin *origin;
};

struct pile_counts {
	struct place_frames places;
	/// NULL if chains are left out.
	struct chain_cache *chains;
	/// It mends the chains that the kernel walked, and counts how they end.
	struct walker *walker;
	unsigned workers;
	const struct timeline *timeline;
	uint32_t empty_stack;
	/// NO_INDEX until it is met.
	uint32_t truncated_frame;

	/// Samples wait here until there are enough to look up together. One whose stack is NO_INDEX has a chain.
	struct pile piles[PROFILE_BATCH];
	uint64_t leaves[PROFILE_BATCH], leaf_addresses[PROFILE_BATCH];
	struct waiting_chain waiting[PROFILE_BATCH];
	struct chain_origin origins[PROFILE_BATCH];
	size_t batched;

	VECTOR(uint64_t) keys, addresses;
	VECTOR(uint32_t) frames;
	VECTOR(uint8_t) uses;
};

/// COUNTS must be zeroed but for `chains`, `walker` and `workers`.
MUST_USE struct stint_error *pile_counts_init(struct pile_counts *counts, const struct collect_options *options,
					      struct profile *profile);
void pile_counts_release(struct pile_counts *counts);

/// Counts a sample and its call chain, which must last until the next flush. So must the window.
MUST_USE struct stint_error *pile_counts_add_chain(struct pile_counts *counts, const struct window *window,
						   const struct observation *seen, uint32_t context, uint64_t period);

/// Counts the slice's next samples as long as they are in user mode, and differ from the one that was SEEN in nothing
/// but their chain, place, time and period. The bulk of a recording with chains comes this way.
MUST_USE struct stint_error *pile_counts_add_run(struct pile_counts *counts, struct slice *slice,
						 const struct observation *seen, uint32_t context);

/// Counts a leaf alone. The kind of SCENE is its mode.
MUST_USE struct stint_error *pile_counts_add_leaf(struct pile_counts *counts, const struct scene *scene,
						  uint64_t address, uint32_t context, uint64_t period);

/// Adds the samples that wait to the profile.
MUST_USE struct stint_error *pile_counts_flush(struct pile_counts *counts);

/// The worker in whose profile a numbered stack is, and its index there.
static inline unsigned stack_worker(uint32_t number, unsigned workers)
{
	return number % workers;
}

static inline uint32_t stack_index(uint32_t number, unsigned workers)
{
	return number / workers;
}
