// The ordered pass for recordings with waits, and for views. After it, a wait is a sample like any other.
//
// A view leaves samples of one event. In the wall view their periods are nanoseconds, a blocked thread's chain begins
// with WAITING_FRAME, and running time that no sample accounts for becomes samples at UNSAMPLED_RUNNING_FRAME.
// In any view, a wait becomes a sample for each range and slot of time that it has a part in.
#pragma once

#include "stream/passes/running_shares.h"
#include "stream/passes/time_cuts.h"

enum view {
	/// Each event by itself.
	VIEW_NONE,
	VIEW_CPU,
	VIEW_WAIT,
	VIEW_WALL,
};

#define WALL_EVENT_NAME "wall-time"

/// Zero it, and set the view.
struct viewer {
	enum view view;
	/// The events of which the view is, or NO_EVENT.
	uint32_t cpu_event, wait_event;
	/// Those of the samples that it makes.
	struct recorded_event running_format, waiting_format;
	struct running_shares shares;
	struct time_cutter cutter;
	/// Those that were read for the next record with this time and thread.
	struct time_spans spans;
	uint64_t spans_time;
	int32_t spans_tid;
	struct completed done;
	/// Waits that were too short for their fields.
	uint64_t damaged;
};

/// Finds the view's events, and makes the recording describe them as the view shows them.
MUST_USE struct stint_error *viewer_choose_events(struct viewer *viewer, struct recording *recording);

bool viewer_is_needed(const struct viewer *viewer);

/// Replaces sorted ENTRIES, which may include running times. TERMS are theirs, or NULL. `done.terms` match the result.
MUST_USE struct stint_error *viewer_run(struct viewer *viewer, const struct recording *recording,
					struct entries *entries, const struct sample_terms *terms);

void viewer_release(struct viewer *viewer);

/// The event whose samples best stand for time on the CPU, or NO_EVENT.
uint32_t recording_cpu_event(const struct recording *recording);
/// NO_EVENT if it has no waits.
uint32_t recording_wait_event(const struct recording *recording);
/// Whether its waits are stint's, which come with running times unless only some of them were recorded.
bool recording_has_running_times(const struct recording *recording);
/// Whether it can be shown in the wall view.
bool recording_has_wall_time(const struct recording *recording);
