// Why the slow calls of a function were slow: the paths on which they spent time that the others did not.
#pragma once

#include "perfdata/waits.h"
#include "profile/named/named.h"
#include "stream/call_log.h"

struct call_cause {
	enum thread_state state;
	/// From the function inward, and then what a wait was on and who ended it. Preempted time has none.
	const char **frames;
	size_t depth;
	/// In a call of each kind, on average.
	uint64_t slow_ns, ordinary_ns;
};

/// Set `function`, and zero the rest.
struct call_causes {
	const struct logged_function *function;
	/// The calls that are compared. One within another is part of that, and one that changed its thread is left
	/// out. If none is slow, the causes are of all the time of the ordinary ones.
	size_t slow_count, ordinary_count;
	uint64_t slow_mean_ns, ordinary_mean_ns;
	/// From the greatest.
	VECTOR_OF(struct call_cause);
	struct arena arena;
};

/// NAMED has two sources: the view `calls` of the function, and then the view `slow`. The spans are theirs.
MUST_USE struct stint_error *call_causes_find(struct call_causes *causes, const struct named_profile *named,
					      const struct call_spans *all, const struct call_spans *slow);
void call_causes_release(struct call_causes *causes);
