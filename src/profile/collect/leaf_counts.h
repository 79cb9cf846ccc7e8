// One worker's sums of the samples that have no call chain, by context and place.
//
// Counting one touches a single word. Places are named only when the table is full or at the end, in the order of their
// offsets.
#pragma once

#include "profile/collect/place_frames.h"

#include <pthread.h>

enum {
	/// A sum is one word: the period, above this many bits for the samples.
	LEAF_SAMPLE_BITS = 20,
	LEAF_BATCH = 64
};

/// A sample with a period of this or more cannot be counted here.
#define LEAF_PERIOD_LIMIT BIT(62 - LEAF_SAMPLE_BITS)

/// Where all workers put their sums once those are named. They would nearly all have the same frames.
struct leaf_store {
	pthread_mutex_t lock;
	struct profile *profile;
	/// By frame: its first pile + 1. Its other sums nearly always belong there.
	VECTOR(uint32_t) first_piles;
};

struct leaf_counts {
	/// The kinds of its scenes have a context's index above the mode.
	struct place_frames places;
	struct word_map sums;
	/// That of its piles.
	uint32_t stack;
	struct leaf_store *store;
	/// Samples wait here while their sums are fetched into the processor's cache.
	struct word_pair batch[LEAF_BATCH];
	size_t batched;
};

/// COUNTS must be zeroed but for `store` and `stack`. PROFILE is the worker's own, which has its contexts.
MUST_USE struct stint_error *leaf_counts_init(struct leaf_counts *counts, const struct collect_options *options,
					      struct profile *profile);
void leaf_counts_release(struct leaf_counts *counts);

static inline uint64_t leaf_kind(uint32_t context, uint16_t mode)
{
	return (uint64_t)context << KIND_MODE_BITS | mode;
}

/// Adds the batch to the sums. A sum that is nearly full goes to the store, and all do when the table is.
MUST_USE struct stint_error *leaf_counts_flush(struct leaf_counts *counts);

/// SPAN has ADDRESS, and is from the spans of `places`, in a scene whose kind is from leaf_kind().
MUST_USE static inline struct stint_error *leaf_counts_add(struct leaf_counts *counts, const struct keyed_span *span,
							   uint64_t address, uint64_t period)
{
	size_t batched = counts->batched++;
	word_map_prefetch(&counts->sums, address + span->to_key);
	counts->batch[batched] = (struct word_pair){ address + span->to_key, period << LEAF_SAMPLE_BITS | 1 };
	return UNLIKELY(batched == LEAF_BATCH - 1) ? leaf_counts_flush(counts) : NULL;
}

/// Moves all that it has counted to the store.
MUST_USE struct stint_error *leaf_counts_finish(struct leaf_counts *counts);
