#include "stream/passes/critical/stretch.h"

/// Such a wait is in no epoch, even if the spans of one reach over it.
static bool stands_alone(const struct path_wait *wait)
{
	return wait->count == 1 && wait->nanoseconds >= EXACT_WAIT_NS;
}

static void pool_waits(struct path_wait *waits, uint64_t thinning, struct stretch *stretch)
{
	uint64_t count = 0, nanoseconds = 0;
	stretch->pool_start = stretch->end;
	for (struct path_wait *wait = waits + stretch->after; wait-- > waits + stretch->first;) {
		stretch->woken_ns += wait->waker ? wait->nanoseconds : 0;
		if (wait->waker && wait->count > 1) {
			wait->count = MAX(wait->count / thinning, 2);
			count += wait->count;
			nanoseconds += wait->nanoseconds;
			stretch->pooled += wait->count - 1;
			stretch->pool_start = MIN(stretch->pool_start, MAX(wait->start, stretch->start));
			stretch->pool_end = MAX(stretch->pool_end, MIN(wait->end, stretch->end));
		}
		wait->pooled_from_here = stretch->pooled;
	}
	uint64_t length = stretch->pool_end - MIN(stretch->pool_start, stretch->pool_end);
	stretch->pool_gap_ns = count ? (length - MIN(nanoseconds, length)) / (count - 1) : 0;
}

void stretch_step_back(struct path_thread *thread, uint64_t thinning, struct stretch *stretch)
{
	struct path_wait *waits = thread->waits.items;
	uint32_t first = stretch->first;
	uint64_t end = stretch->start, start = first ? waits[first - 1].end : 0;
	*stretch = (struct stretch){ start, end, first, first };
	if (start < end || !first)
		return;
	bool is_alone = stands_alone(&waits[--first]);
	start = MIN(waits[first].start, end);
	for (; !is_alone && first && waits[first - 1].end > start; first--) {
		if (stands_alone(&waits[first - 1])) {
			start = MIN(waits[first - 1].end, end);
			break;
		}
		start = MIN(start, waits[first - 1].start);
	}
	stretch->start = start;
	stretch->first = first;
	pool_waits(waits, thinning, stretch);
}
