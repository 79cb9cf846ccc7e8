// A pass carries state from sample to sample, so it has each window to itself before the workers do. A recording goes
// only through those that it needs.
#pragma once

#include "stream/census.h"
#include "stream/passes/view.h"

/// What the stream tells its passes.
struct pass_setting {
	struct recording *recording;
	struct census *census;
	struct timeline *timeline;
	/// NULL for each event by itself.
	const struct view *view;
	struct time_cuts cuts;
	/// Of enum wait_need: from stream_add_cause_frames(), and from struct stream_needs.
	unsigned cause_frames, wait_needs;
	bool joins_cores, tells_parallelism, hides_interpreters, adds_branches;
	/// This window is the last.
	bool at_end;
};

enum {
	PASS_RUNS = 1 << 0,
	PASS_NEEDS_TIME_ORDER = 1 << 1,
	/// It may give samples long after their threads have exited.
	PASS_NEEDS_EXITED_THREADS = 1 << 2,
};

struct pass {
	/// The state starts zeroed.
	size_t state_size;
	/// Unless NULL, makes the recording describe its events as the pass leaves them. It comes before each window.
	struct stint_error *(*describe)(void *state, const struct pass_setting *setting);
	/// PASS_* bits.
	unsigned (*needs)(const void *state, const struct pass_setting *setting);
	/// Unless NULL, takes what it wants from its own state in a first reading, if the view asks for one.
	void (*take_over)(void *state, void *surveyed);
	/// Changes or replaces the window's entries and terms.
	struct stint_error *(*run)(void *state, const struct pass_setting *setting, struct window *window);
	void (*release)(void *state);
};

extern const struct pass named_frames_pass, completion_pass, twins_pass, switches_pass, branch_history_pass, view_pass,
	cause_frames_pass, interpreter_frames_pass, parallelism_pass;

/// The owner fills in the setting of a zeroed one.
struct passes {
	struct pass_setting setting;
	VECTOR(void *) states;
};

/// Each does what its namesake in `struct pass` does, for all of them. Describing comes first.
MUST_USE struct stint_error *passes_describe(struct passes *passes);
unsigned passes_need(const struct passes *passes);
void passes_take_over(struct passes *passes, struct passes *surveyed);
MUST_USE struct stint_error *passes_run(struct passes *passes, struct window *window);
void passes_release(struct passes *passes);
