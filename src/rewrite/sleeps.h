// `inject -s`: sched:sched_stat_* tell how long a thread slept or waited, but in the context of whoever woke it, while
// sched:sched_switch has the thread's own stack. Each of the former becomes a copy of that thread's last switch, with
// its own time and period.
#pragma once

#include "rewrite/additions.h"
#include "stream/stream.h"

/// Reads the whole stream, and adds those samples. COUNT gets how many.
MUST_USE struct stint_error *sleeps_merge(struct stream *stream, struct additions *additions, uint64_t *count,
					  const struct notes *notes);

/// Whether an event's own samples give way to them.
bool sleeps_replace(const struct recorded_event *event);
