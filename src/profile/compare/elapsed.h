// How long a run took by the clock, which no number of idle threads changes, and where its threads waited.
#pragma once

#include "profile/compare/thread_spans.h"

/// What the profile must tell apart, beyond call chains and what the filter needs.
#define ELAPSED_DETAILS (DETAIL_PROCESS | DETAIL_THREAD | DETAIL_STATE)

struct wait_site {
	struct wait_site_key {
		/// Interned: the call into the C library that waited, and the function that made it. Either may be "".
		const char *call, *caller;
	} key;
	uint64_t ns;
};

/// A zeroed one is empty.
struct elapsed {
	/// The longest life among the threads and what others add before and after it, as far as the filter shows them.
	uint64_t ns;
	/// Time spent waiting for a CPU: by those threads, and by whichever had most at the time.
	uint64_t own_preempted_ns, most_preempted_ns;
	size_t idle_threads;
	SET(struct wait_site) sites;
};

/// The profile is of the wall view, or else of the waits. Without SPANS, all threads are taken to live side by side.
/// The names of the sites are kept in STRINGS.
MUST_USE struct stint_error *elapsed_measure(const struct profile *profile, const struct thread_spans *spans,
					     const struct filter *filter, struct strings *strings,
					     struct elapsed *elapsed);

/// How much longer the new run took, but for what a busier machine explains.
double elapsed_growth(const struct elapsed *old, const struct elapsed *new);

/// The site whose own growth best explains that, or NULL.
const struct wait_site *elapsed_culprit(const struct elapsed *old, const struct elapsed *new);

void elapsed_release(struct elapsed *elapsed);
