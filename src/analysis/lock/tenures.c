#include "analysis/lock/tenures.h"

static int compare_ends(const void *a, const void *b, void *unused)
{
	const struct timed_wait *first = a, *second = b;
	return COMPARE(first->lock, second->lock) ?: COMPARE(first->end, second->end) ?: COMPARE(first->holder, second->holder);
}

static int compare_starts(const void *a, const void *b, void *unused)
{
	const struct timed_wait *first = a, *second = b;
	return COMPARE(first->lock, second->lock) ?: COMPARE(first->start, second->start);
}

struct stint_error *charge_tenures(struct timed_waits *waits, uint64_t *held_up_ns)
{
	struct timed_waits starts = { 0 };
	TRY_ALLOC(VECTOR_APPEND(&starts, waits->items, waits->count));
	VECTOR_SORT(&starts, compare_starts, NULL);
	VECTOR_SORT(waits, compare_ends, NULL);
	uint64_t now = 0, owed_ns = 0;
	for (size_t ended = 0, begun = 0; ended < waits->count; ended++) {
		const struct timed_wait *wait = &waits->items[ended];
		if (ended && wait->lock != wait[-1].lock)
			owed_ns = 0;
		owed_ns += (begun - ended) * (wait->end - now);
		now = wait->end;
		for (;
		     begun < starts.count && starts.items[begun].lock == wait->lock && starts.items[begun].start <= now;
		     begun++)
			owed_ns += now - starts.items[begun].start;
		if (wait->holder == NO_HOLDER)
			continue;
		held_up_ns[wait->holder] += owed_ns;
		owed_ns = 0;
	}
	VECTOR_RELEASE(&starts);
	return NULL;
}
