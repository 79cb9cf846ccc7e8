#include "record/count_fence.h"

struct stint_error *count_fence_open(struct count_fence *fence, struct target *target)
{
	if (target->kind == TARGET_CPUS)
		return NULL;
	TRY(event_list_parse(&fence->events, "dummy:u"));
	fence->events.items->attr.disabled = 1;
	return counters_open(&fence->events, target, &(struct counters_options){ 0 }, &fence->counters);
}

void count_fence_release(struct count_fence *fence)
{
	counters_drop(&fence->counters);
	event_list_release(&fence->events);
}
