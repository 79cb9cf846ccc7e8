// Keeps the counts of `record -s` with their threads and their events.
//
// Between two threads whose events are copies of each other, the kernel switches by exchanging the events, and then
// the counts, by their places in a list. A first copy lists them in another order than its original, and an original
// tells nothing when its thread ends. One event that is not inherited makes those two unlike, so they are left alone.
#pragma once

#include "kernel/counters.h"

/// A zeroed one is not open.
struct count_fence {
	struct event_list events;
	struct counters *counters;
};

/// Release it even after an error.
MUST_USE struct stint_error *count_fence_open(struct count_fence *fence, struct target *target);
void count_fence_release(struct count_fence *fence);
