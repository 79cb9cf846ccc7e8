// Walks the critical path back through time, and charges each moment to one thread. Time never goes forward in it, and
// each end of a wait is followed once, so it ends whatever a file says, and never gives more than the elapsed time.
//
// A span of several short waits has a known end only for the last. Between the others the path stays on the thread for
// the mean time from one wait to the next, then moves to a waker that is chosen in proportion to its wake-ups. A
// producer that never waits thus keeps the path, and each side of a ping-pong gets its running time. A parent's wait
// stays for the time that its child took to exit after its last record.
#pragma once

#include "stream/passes/critical/portions.h"

/// From the end of thread LAST. The path moves to each waker and stays there, and to the parent at a birth.
MUST_USE struct stint_error *path_walk_whole(struct path_threads *threads, uint32_t last, struct portions *portions);

/// Through the life of each thread with this number. The path returns from a waker at the start of the wait.
MUST_USE struct stint_error *path_walk_anchored(struct path_threads *threads, int32_t tid, struct portions *portions);
