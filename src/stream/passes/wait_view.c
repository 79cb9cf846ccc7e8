// The waits alone.
#include "stream/passes/view.h"

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	viewer->event = recording_wait_event(recording);
	return NULL;
}

static struct stint_error *take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				       struct sample *sample)
{
	entry.event = viewer->event;
	return terms.format->is_wait ? viewer_add_wait(viewer, entry, terms, sample) : NULL;
}

const struct view wait_view = { .needs_waits = true, .start = start, .take_sample = take_sample };
