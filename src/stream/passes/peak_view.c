// What was held at the moment of the greatest total.
#include "stream/passes/heap_views.h"

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	return heap_view_start(viewer, recording, BIT(HEAP_PEAK));
}

const struct view peak_view = { HEAP_VIEW("heap-peak"), .title = "Peak", .start = start,
				.surveyor = HEAP_SURVEYOR(start) };
