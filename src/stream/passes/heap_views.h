// What the views of the heap share. A view of what was held reads the recording twice: the first reading follows the
// blocks and notes which are held at its moments, and the second gives those their samples.
#pragma once

#include "stream/passes/view.h"

enum {
	/// How many evenly spaced moments show whether a site grows.
	HEAP_STEPS = 8
};

/// What a sample stands for, in `sample_terms.heap_part`.
enum heap_part {
	HEAP_ALLOCATED,
	HEAP_PEAK,
	HEAP_LEAKED,
	/// And those after it: held at the end of each step but the last, for which HEAP_LEAKED stands.
	HEAP_FIRST_STEP,
	HEAP_PARTS = HEAP_FIRST_STEP + HEAP_STEPS - 1,
};

struct held_block {
	/// The time of its sample.
	uint64_t key;
	uint64_t bytes;
};

struct held_part {
	uint64_t block, bytes;
	enum heap_part part;
};

/// The state of each of these views.
struct heap_viewing {
	/// A bit for each part that is shown.
	unsigned parts;
	/// What --time gives, and the steps of the part of it that the recording has.
	struct range span;
	uint64_t step_start, step_ns;
	bool has_steps;

	/// Of the first reading.
	SET(struct held_block) held;
	uint64_t total;
	bool is_in_span, is_past_span;
	size_t steps_taken;
	/// The peak so far is of the blocks up to `peak_time` that are held, and of what they have lost since.
	uint64_t peak, peak_time;
	VECTOR(struct held_block) lost_since_peak;

	/// What it found, in the order of blocks once it has ended.
	VECTOR(struct held_part) found;
	double shown, variance;
	bool has_samples;
};

/// For the first screen: every part at once. It has no name for --view.
extern const struct view heap_parts_view;

/// The members that all of them have. Each `start` calls heap_view_start() with its parts.
#define HEAP_VIEW(name)                                                                    \
	.event_name = name, .needs_heap = true, .state_size = sizeof(struct heap_viewing), \
	.take_sample = heap_view_take_sample, .end_window = heap_view_end_window, .release = heap_view_release
#define HEAP_SURVEYOR(starter)                                                                    \
	&(const struct view)                                                                      \
	{                                                                                         \
		.needs_heap = true, .state_size = sizeof(struct heap_viewing), .start = starter,  \
		.start_window = heap_survey_start_window, .take_sample = heap_survey_take_sample, \
		.take_release = heap_survey_take_release, .end_window = heap_survey_end_window,   \
		.release = heap_view_release                                                      \
	}

MUST_USE struct stint_error *heap_view_start(struct viewer *viewer, const struct recording *recording, unsigned parts);
MUST_USE struct stint_error *heap_view_take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
						   struct sample *sample);
MUST_USE struct stint_error *heap_view_end_window(struct viewer *viewer, const struct recording *recording,
						  bool is_last);
void heap_view_release(void *state);

MUST_USE struct stint_error *heap_survey_start_window(struct viewer *viewer, const struct recording *recording);
MUST_USE struct stint_error *heap_survey_take_sample(struct viewer *viewer, struct entry entry,
						     struct sample_terms terms, struct sample *sample);
MUST_USE struct stint_error *heap_survey_take_release(struct viewer *viewer, const struct heap_release *release);
MUST_USE struct stint_error *heap_survey_end_window(struct viewer *viewer, const struct recording *recording,
						    bool is_last);
