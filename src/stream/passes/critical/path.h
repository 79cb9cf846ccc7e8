// Walks the critical path back through time, and charges each moment to one thread. Time never goes forward in it, and
// each end of a wait is followed once, so it ends whatever a file says, and never gives more than the elapsed time.
#pragma once

#include "stream/passes/critical/portions.h"

/// From the end of thread LAST. The path moves to each waker and stays there, and to the parent at a birth.
MUST_USE struct stint_error *path_walk_whole(struct path_threads *threads, uint32_t last, struct portions *portions);

/// Through the life of each thread with this number. The path returns from a waker at the start of the wait.
MUST_USE struct stint_error *path_walk_anchored(struct path_threads *threads, int32_t tid, struct portions *portions);
