// A thread's life, from its end backwards, as stretches that do not overlap: running, one exact wait, or an epoch of
// short waits whose spans overlap.
#pragma once

#include "stream/passes/critical/threads.h"

struct stretch {
	uint64_t start, end;
	/// Its waits, by their places among the thread's. Running has none.
	uint32_t first, after;
	/// The time of those that have wakers.
	uint64_t woken_ns;

	/// Of a span with several waits, only the last has a known end. The others that have wakers are pooled. Each
	/// wait's `pooled_from_here` counts its own and those of the waits after it.
	uint32_t pooled;
	uint64_t pool_start, pool_end;
	/// The mean time from the end of one of them to the start of the next.
	uint64_t pool_gap_ns;
};

/// What comes after a thread's last stretch.
static inline struct stretch stretch_at_end(const struct path_thread *thread)
{
	return (struct stretch){ UINT64_MAX, UINT64_MAX, thread->waits.count, thread->waits.count };
}

/// Replaces a stretch by the one before it, which may be empty. Counts of waits are divided by THINNING.
void stretch_step_back(struct path_thread *thread, uint64_t thinning, struct stretch *stretch);

/// Whether the thread surely waited throughout.
static inline bool stretch_is_exact_wait(const struct path_thread *thread, const struct stretch *stretch)
{
	return stretch->after == stretch->first + 1 && thread->waits.items[stretch->first].count == 1;
}
