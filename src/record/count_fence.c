#include "record/count_fence.h"

struct stint_error *count_fence_open(struct count_fence *fence, struct target *target)
{
	if (target->kind == TARGET_CPUS)
		return NULL;
	// Before Linux 6.2 a thread's hardware events are exchanged apart from the others.
	TRY(event_list_parse(&fence->events, "dummy:u,cycles:u"));
	FOR_EACH(event, &fence->events)
		event->attr.disabled = 1;
	return counters_open(&fence->events, target, &(struct counters_options){ .keep_going = true },
			     &fence->counters);
}

void count_fence_release(struct count_fence *fence)
{
	counters_drop(&fence->counters);
	event_list_release(&fence->events);
}
