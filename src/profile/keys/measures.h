// What the samples of a row add up to. A new measure is a member here, a line in each function, and a descriptor in
// measures.c. One that needs more of a sample than its period has an `extract` as a key does, and finds that trait in
// the pile's context: it then splits piles, but not rows.
#pragma once

#include "perfdata/recording.h"
#include "profile/profile.h"

/// Of one event in one row.
struct measures {
	struct sum self;
	uint64_t children, in_kernel, in_user;
	/// 0 unless a column needs them: see profile/rows/row_latencies.h.
	uint64_t latency, children_latency;
	/// NULL unless a column needs it and there are waits. Spreads are joined apart: see profile/spread.h.
	const struct spread *spread;
};

/// Takes in a pile whose leaf is in the row. `children` is left to the caller.
static inline void measures_add_pile(struct measures *measures, const struct profile *profile, const struct pile *pile)
{
	uint64_t mode = profile->frames.items[pile->key.leaf].key.mode;
	sum_add(&measures->self, pile->sum);
	measures->in_kernel += mode == PERF_RECORD_MISC_KERNEL ? pile->sum.period : 0;
	measures->in_user += mode == PERF_RECORD_MISC_USER ? pile->sum.period : 0;
}

/// Joins those of other samples. The order of joining must not matter.
static inline void measures_add(struct measures *measures, const struct measures *more)
{
	sum_add(&measures->self, more->self);
	measures->children += more->children;
	measures->in_kernel += more->in_kernel;
	measures->in_user += more->in_user;
	measures->latency += more->latency;
	measures->children_latency += more->children_latency;
}
