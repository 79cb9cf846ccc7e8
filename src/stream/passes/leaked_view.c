// What each process held at its end, or what all held at the end of --time.
#include "stream/passes/heap_views.h"

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	return heap_view_start(viewer, recording, BIT(HEAP_LEAKED));
}

const struct view leaked_view = { HEAP_VIEW("heap-leaked"), .title = "Leaked", .start = start,
				  .surveyor = HEAP_SURVEYOR(start) };
