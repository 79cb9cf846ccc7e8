// What the views of timed calls share. They differ only in which calls they keep to.
#pragma once

#include "stream/call_log.h"
#include "stream/passes/view.h"

/// Such a view needs a first reading of the recording, for the calls.
static inline bool view_is_of_calls(const struct view *view)
{
	return view == &calls_view || view == &slow_view;
}

static inline bool view_reads_twice(const struct view *view)
{
	return view && (view->surveyor || view_is_of_calls(view));
}

MUST_USE struct stint_error *calls_view_start(struct viewer *viewer, const struct recording *recording);
MUST_USE struct stint_error *calls_view_take_sample(struct viewer *viewer, struct entry entry,
						    struct sample_terms terms, struct sample *sample);
MUST_USE struct stint_error *calls_view_end_window(struct viewer *viewer, const struct recording *recording,
						   bool is_last);

/// Its state is the event of running.
#define VIEW_OF_CALLS                                                                                             \
	{                                                                                                         \
		.event_name = WALL_EVENT_NAME, .needs_waits = true, .mixes_states = true,                         \
		.state_size = sizeof(uint32_t), .start = calls_view_start, .take_sample = calls_view_take_sample, \
		.end_window = calls_view_end_window,                                                              \
	}
