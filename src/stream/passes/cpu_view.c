// The samples of the event that best stands for time on the CPU.
#include "stream/passes/view.h"

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	viewer->event = recording_cpu_event(recording);
	return require_cpu_event(recording);
}

static struct stint_error *take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				       struct sample *sample)
{
	return !terms.format->is_wait && entry.event == viewer->event ? viewer_add(viewer, entry, terms) : NULL;
}

const struct view cpu_view = { .start = start, .take_sample = take_sample };
