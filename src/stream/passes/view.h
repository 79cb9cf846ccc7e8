// A view turns a recording's samples, in the order of time, into weighted samples of one event. Every command that
// shows samples then shows it. Its pass also runs for any recording with waits, and makes them samples like any other:
// one for each range and slot of time that a wait has a part in.
#pragma once

#include "stream/causes.h"
#include "stream/passes/list.h"
#include "stream/passes/time_cuts.h"
#include "stream/passes/time_events.h"
#include "stream/passes/wait_lengths.h"

struct viewer;

/// Only `start` and `take_sample` are required.
struct view {
	/// What its event is called, unless that keeps its own name.
	const char *event_name;
	/// Unless NULL, the page of a recording that has the view offers it on a button with this title.
	const char *title;
	bool needs_waits, needs_heap;
	/// Running and waiting add up in it, so a blocked thread's chain begins with WAITING_FRAME.
	bool mixes_states;
	/// It starts from a thread, which is its cuts' `anchor`, and shows others on the way.
	bool has_anchor;
	/// Of `viewer->state`, which starts zeroed.
	size_t state_size;

	/// Sets `viewer->event`, or says what the recording lacks. It comes before each window too: a pipe may add
	/// events.
	struct stint_error *(*start)(struct viewer *viewer, const struct recording *recording);
	/// Unless NULL, a view that gets a first reading of the file, and whose state this one then takes over.
	/// Only that reading gets the recorded spans.
	const struct view *surveyor;
	/// Unless NULL, whether it will drop the next sample, whose cause then need not be read.
	bool (*drops_next)(const struct viewer *viewer);

	struct stint_error *(*start_window)(struct viewer *viewer, const struct recording *recording);
	/// Adds what the sample becomes, if anything. A wait's terms have its cause.
	struct stint_error *(*take_sample)(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					   struct sample *sample);
	/// With this, a window ends only where the recorder wrote running times.
	struct stint_error *(*take_running_time)(struct viewer *viewer, struct entry entry,
						 const struct running_time *running);
	/// A surveyor's: gets each release of a block of the heap.
	struct stint_error *(*take_release)(struct viewer *viewer, const struct heap_release *release);
	/// A surveyor's: gets each FORK and EXIT record.
	struct stint_error *(*take_task)(struct viewer *viewer, struct entry entry);
	/// It may still add samples.
	struct stint_error *(*end_window)(struct viewer *viewer, const struct recording *recording, bool is_last);
	void (*release)(void *state);
};

#define DECLARE_VIEW(name, help) extern const struct view name##_view;
VIEWS(DECLARE_VIEW, DECLARE_VIEW)

/// In the order of their list, and then NULL.
const struct view *view_at(size_t index);
const char *view_name(const struct view *view);

/// NAME may be in any case.
MUST_USE struct stint_error *view_find(const char *name, const struct view **out);

static inline bool view_mixes_states(const struct view *view)
{
	return view && view->mixes_states;
}

/// What a view works with.
struct viewer {
	const struct view *view;
	void *state;
	/// The event that the view's samples are to have.
	uint32_t event;
	/// Those of the records that it makes.
	struct recorded_event running_format, waiting_format;
	struct time_cutter cutter;
	/// Those that were read for the next record with this time and thread.
	struct time_spans spans;
	uint64_t spans_time;
	int32_t spans_tid;
	/// Likewise, or NULL.
	const struct wait_cause *cause;
	struct completed done;
	bool has_waits, counts_lengths;
	struct length_counter lengths;
	/// Of enum wait_need: what any cause has told, and what was still asked for as this window began.
	unsigned told, untold;
	/// For the recording's `heap.grain`.
	uint64_t heap_grain;
	/// Waits that were too short for their fields.
	uint64_t damaged;
};

MUST_USE static inline struct stint_error *viewer_add(struct viewer *viewer, struct entry entry,
						      struct sample_terms terms)
{
	return completed_add(&viewer->done, entry, terms);
}

/// Adds a sample of running, which gets a chain if it has none.
MUST_USE struct stint_error *viewer_add_running(struct viewer *viewer, struct entry entry, struct sample_terms terms,
						struct sample *sample);

/// Adds a sample at UNSAMPLED_RUNNING_FRAME with the thread, time, CPU and period of LIKE, which lies in `spans`.
MUST_USE struct stint_error *viewer_add_unsampled_running(struct viewer *viewer, struct entry entry,
							  struct sample like);

/// A wait's record with this mark as its innermost frame, or NULL.
const uint8_t *viewer_mark(struct viewer *viewer, const struct recorded_event *format, const uint8_t *record,
			   uint64_t mark);

/// Adds a wait, cut by time.
MUST_USE struct stint_error *viewer_add_wait(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					     struct sample *sample);

/// Makes `spans` those of the record with this time and thread. Without any of its own, a wait ends at its time, and a
/// sum is spread over a tick.
MUST_USE struct stint_error *viewer_find_spans(struct viewer *viewer, uint64_t time, int32_t tid, uint64_t nanoseconds,
					       bool is_sum);

/// Adds a sample whose period lies in `spans`, cut by time.
MUST_USE struct stint_error *viewer_add_pieces(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					       uint64_t time);

/// Likewise for waits, whose lengths it counts if the reader needs them.
MUST_USE struct stint_error *viewer_add_sum(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					    uint64_t time, const struct summed_waits *sum);

/// A record in either of the two formats, which lasts as long as the window; or NULL. A sample without a chain gets its
/// own address for one.
const uint8_t *viewer_make_record(struct viewer *viewer, const struct sample *sample, uint64_t cgroup);

/// A copy of a sample's record with INNER before its chain, if that is whole and the record can hold more; else the
/// record itself. NULL if there is no memory.
const uint8_t *record_with_inner_frames(struct arena *arena, const struct recorded_event *format, const uint8_t *record,
					struct words inner);
