// Several profiles side by side. Rows are matched by the text of their keys, so a rebuilt binary still matches.
#pragma once

#include "base/text.h"
#include "profile/namesakes.h"
#include "profile/rows.h"

/// Appends a key's cell, which holds no control character.
typedef void cell_namer(struct text *out, enum column key, const struct subject *subject);

struct compared_row {
	struct compared_key {
		/// The cells of the keys of each kind, each ended by a newline.
		const char *context_cells, *frame_cells;
	} key;
	/// One for each profile.
	struct sum *sums;
	/// Private: the last pile that was added.
	uint64_t pile;
};

/// One of the baseline's events, and what stands for it in the other profiles.
struct compared_table {
	SET_OF(struct compared_row);
	const char *event;
	uint32_t type;
	uint64_t config;
	/// Its periods are nanoseconds.
	bool is_time;
	/// For each profile: all its samples, and those that the filter shows.
	struct sum *totals, *shown;
	/// For each profile, if the event has waits: the time that counts as one sample. Otherwise 0.
	uint64_t *grains;
};

/// Set the members down to `profile_count`, and zero the rest. It owns its text, so it outlives its recordings.
struct comparison {
	struct columns keys;
	cell_namer *name_cell;
	/// Also add each sample, once, to the rows of its callers.
	bool children;
	size_t profile_count;

	VECTOR(struct compared_table) tables;
	size_t added;
	uint64_t piles_seen;
	struct namesakes namesakes;
	struct strings cells;
	struct arena arena;
};

/// The first is the baseline. Fails if a profile has no samples of any of the baseline's events.
MUST_USE struct stint_error *comparison_add(struct comparison *comparison, const struct profile *profile,
					    const struct recording *recording, const struct filter *filter);
void comparison_release(struct comparison *comparison);

/// The cell of the key at INDEX, which ends with a newline.
const char *compared_cell(const struct comparison *comparison, const struct compared_row *row, size_t index);
