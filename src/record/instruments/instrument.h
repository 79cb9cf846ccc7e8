// An instrument records what the kernel's samples alone do not tell, such as waits. The recorder calls its functions in
// the order in which they stand here, all on the thread that drains the rings.
//
// While any is in use, records go from the rings into a backlog, and come out in rounds with their stacks unwound.
#pragma once

#include "event/event.h"
#include "kernel/rings.h"
#include "record/backlog.h"
#include "record/options.h"

/// What an instrument asks of the plan.
struct instrument_needs {
	bool is_wanted;
	/// Unless NULL, it is sampled where the user names no event.
	const char *default_event;
	/// The tracker is to follow threads on every CPU, and be listed in the file if that takes a dummy.
	bool follows_threads;
};

/// All of it outlives the instrument.
struct instrument_setting {
	const struct record_options *options;
	struct target *target;
	struct event_list *events;
	/// The first of the events that it added, and the one that carries mappings, names and tasks.
	struct event *own, *tracker;
	/// Set once the events are open.
	struct counters *const *counters;
	/// Filled once all have had their `describe`.
	const struct event_layouts *layouts;
	/// Shared by all. Once they are open: the tracer's `frame_readers` if system calls are traced, or else -1.
	int *call_frame_readers;
};

/// Makes each record of the side band wake the recorder. Switches come too often for that, and are polled for anyway.
static inline void instrument_hear_tasks_at_once(const struct instrument_setting *setting)
{
	struct perf_event_attr *tracker = &setting->tracker->attr;
	if (event_is_dummy(setting->tracker) && !tracker->context_switch && !tracker->mmap_data) {
		tracker->watermark = 1;
		tracker->wakeup_watermark = 1;
	}
}

/// Rings that the instrument opened and owns.
struct instrument_rings {
	struct ring *items;
	size_t count;
};

/// Only the first two members are required.
struct instrument {
	/// For messages.
	const char *flag;
	/// Comes for every recording, before the command is forked. It may change the options to suit. If it does not
	/// set `is_wanted`, nothing else is called.
	struct stint_error *(*plan)(struct record_options *options, struct instrument_needs *needs);
	/// Comes just before a command is forked, and not without one. It may set the command's variables, and make the
	/// state that `open` then finds. The command inherits any descriptor that is not close-on-exec.
	struct stint_error *(*prepare_command)(const struct record_options *options, struct environment *environment,
					       void **state);
	/// They get no call graph, and the account of their losses is the instrument's to give.
	struct stint_error *(*add_events)(struct event_list *events);
	/// The events are planned and not yet open, so it may change their attrs.
	struct stint_error *(*open)(const struct instrument_setting *setting, void **state);
	/// May make the attrs of the LISTED events say what the file will hold. LAYOUTS has the same events as they are
	/// in the rings, and takes any that the instrument opened itself.
	struct stint_error *(*describe)(void *state, struct written_event *listed, size_t count,
					struct event_layouts *layouts);
	/// It may add records to the backlog from now on, and its rings are drained into that.
	struct instrument_rings (*connect)(void *state, struct backlog *backlog);

	/// These two come just before the tracker is enabled, and when the other events are, or would be but for a
	/// delay.
	struct stint_error *(*attach)(void *state);
	struct stint_error *(*start)(void *state, bool on);
	/// Comes after all events, or one of its own, were enabled or disabled.
	struct stint_error *(*enable)(void *state, bool on);

	/// Comes before each pass over the rings.
	void (*begin_pass)(void *state);
	/// Looks at each record that is taken from a ring, and may clear IS_KEPT.
	struct stint_error *(*see)(void *state, const uint8_t *record, bool *is_kept);
	/// Follows each pass over the rings. The next pass is due after `patience_ns`, at the latest.
	struct stint_error *(*end_pass)(void *state);
	uint64_t (*patience_ns)(const void *state);
	/// May replace the records of an unwound round by its own, which last until the next call. If those speak of a
	/// time before any sample's, it sets EARLIEST.
	struct stint_error *(*end_round)(void *state, const struct text **records, uint64_t *earliest);

	/// The next round is the last of the present file, so whatever it holds back must go into that.
	struct stint_error *(*end_file)(void *state);
	/// Notes whatever makes its part less than whole. LOST is how many records the rings had no room for.
	void (*conclude)(const void *state, uint64_t lost);
	/// Comes if there is a state, after a failure too.
	void (*close)(void *state);
};
