// Every sampled allocation, whatever became of it.
#include "stream/passes/heap_views.h"

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	return heap_view_start(viewer, recording, BIT(HEAP_ALLOCATED));
}

const struct view allocated_view = { HEAP_VIEW(HEAP_EVENT_NAME), .title = "Allocated", .start = start };
