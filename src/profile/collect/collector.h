// One worker's share of a profile: it tells each sample's context, and has the sample counted.
#pragma once

#include "profile/collect/chain_cache.h"
#include "profile/collect/leaf_counts.h"

/// What the collectors of a collection share.
struct collector_setting {
	const struct collect_options *options;
	unsigned workers;
	struct leaf_store *leaves;
	/// Needed only if chains are kept.
	struct chain_cache *chains;
};

struct collector;

/// OUT must be freed even after an error.
MUST_USE struct stint_error *collector_new(const struct collector_setting *setting, struct walker *walker,
					   struct collector **out);
void collector_free(struct collector *collector);

/// The slice is of the collector's own walker.
MUST_USE struct stint_error *collector_count(struct collector *collector, struct slice slice);

size_t collector_context_count(const struct collector *collector);

/// Hands over what it has counted, here or to the store of leaves. The kernel's frames have no symbols yet, and piles
/// know their stacks by the numbers of pile_counts.h.
MUST_USE struct stint_error *collector_finish(struct collector *collector, struct profile *profile);
