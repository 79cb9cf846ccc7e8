#include "render/export/export.h"

static bool prepare_sample(struct timed_sample *sample, void *context)
{
	struct export *export = context;
	const struct named_profile *named = export->named;
	if (export_event(export) != &named->events.items[sample->event] && !is_timed_wait(sample))
		return false;
	sample->stack = named->settled_stacks[sample->stack];
	sample->thread = named->settled_threads[sample->thread];
	export->first_time = MIN(export->first_time, is_timed_wait(sample) ? wait_start(sample) : sample->time);
	if (sample->time < FIRST_FALSE_TIME)
		export->last_time = MAX(export->last_time, sample->time);
	return true;
}

static int compare_by_time(const void *first, const void *second, void *unused)
{
	const struct timed_sample *a = first, *b = second;
	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	int order = COMPARE(a->stack, b->stack) ?: COMPARE(a->thread, b->thread);
	return order ?: COMPARE(+a->event, +b->event) ?: COMPARE(+a->state, +b->state);
}

static int compare_by_thread(const void *first, const void *second, void *context)
{
	const struct timed_sample *a = first, *b = second;
	const struct named_thread *threads = ((const struct export *)context)->named->threads.items;
	const struct thread_key *one = &threads[a->thread].key, *other = &threads[b->thread].key;
	return COMPARE(one->pid, other->pid) ?: COMPARE(one->tid, other->tid) ?: compare_by_time(a, b, NULL);
}

struct stint_error *export_order_samples(struct export *export, enum sample_order order)
{
	return timed_samples_sort(export->samples,
				  &(struct timed_order){ prepare_sample,
							 order == SAMPLES_BY_TIME ? compare_by_time : compare_by_thread,
							 export });
}
