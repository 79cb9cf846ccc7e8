// One worker's share of a profile: it tells each sample's context, and has the sample counted.
#pragma once

#include "perfdata/trace/tracepoints.h"
#include "profile/collect/chain_cache.h"
#include "profile/collect/leaf_counts.h"

/// What the tallies of a collection share.
struct tally_setting {
	const struct collect_options *options;
	unsigned workers;
	struct leaf_store *leaves;
	/// Needed only for DETAIL_TRACE.
	struct trace_printer *printer;
	/// Needed only if chains are kept.
	struct chain_cache *chains;
};

struct tally;

/// OUT must be freed even after an error.
MUST_USE struct stint_error *tally_new(const struct tally_setting *setting, unsigned worker, struct tally **out);
void tally_free(struct tally *tally);

/// Counts the window's samples from FIRST up to END.
MUST_USE struct stint_error *tally_count(struct tally *tally, const struct window *window, size_t first, size_t end);

/// Hands over what it has counted, here or to the store of leaves. The kernel's frames have no symbols yet, and piles
/// know their stacks by the numbers of pile_counts.h.
MUST_USE struct stint_error *tally_finish(struct tally *tally, struct profile *profile);

void tally_add_shortfall(const struct tally *tally, struct shortfall *shortfall);
