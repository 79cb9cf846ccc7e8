// Several profiles side by side. Rows are matched by the text of their keys, so a rebuilt binary still matches.
#pragma once

#include "base/text.h"
#include "profile/compare/namesakes.h"
#include "profile/rows/rows.h"

/// Appends a key's cell, which holds no control character.
typedef void cell_namer(struct text *out, const struct column *key, const struct subject *subject);

struct compared_row {
	struct compared_key {
		/// The cells of the keys of each kind, each ended by a newline.
		const char *context_cells, *frame_cells;
	} key;
	/// One for each profile.
	struct sum *sums;
	/// The first in order of the context's cells that it stands for, numbers and all.
	const char *thread_cells;
	/// How near to a leaf it was seen.
	uint32_t height;
	/// It is generated code, a mark or a place without a name, and time comes and goes there by chance.
	bool is_fleeting;
	/// Private: the last pile that was added.
	uint64_t pile;
};

enum sampled_side {
	SIDE_USER = 1,
	SIDE_KERNEL = 2,
};

/// One of the baseline's events, and what stands for it in the other profiles.
struct compared_table {
	SET_OF(struct compared_row);
	const char *event;
	uint32_t type;
	uint64_t config;
	/// Its periods are nanoseconds, or bytes.
	bool is_time, is_bytes;
	/// Of enum sampled_side.
	unsigned sides;
	/// In the baseline. Only a steady comparison has tables of the other events too.
	bool is_sampled;
	/// The first profile that lacks the event, or has other sides of it; or 0.
	size_t unmatched_in;
	/// For each profile: all its samples, and those that the filter shows.
	struct sum *totals, *shown;
	/// For each profile, if the event has waits or allocations: the period that counts as one sample. Otherwise 0.
	uint64_t *grains;
};

/// Set the members down to `profile_count`, and zero the rest. It owns its text, so it outlives its recordings.
struct comparison {
	struct columns keys;
	cell_namer *name_cell;
	/// Also add each sample, once, to the rows of its callers.
	bool children;
	/// For judging rather than showing: waits are left out, functions lose their suffixes and threads their
	/// numbers, a file's places without a name are one row, and there are no notes.
	bool steady;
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

/// A wait is one sample however long it is, so it counts as the samples that running for so long would have given.
uint64_t wait_grain(const struct recording *recording);

/// The cell of the key at INDEX, which ends with a newline.
const char *compared_cell(const struct comparison *comparison, const struct compared_row *row, size_t index);

/// Whether a profile other than the baseline has it.
static inline bool compared_row_has_match(const struct comparison *comparison, const struct compared_row *row)
{
	for (size_t i = 1; i < comparison->profile_count; i++)
		if (row->sums[i].samples)
			return true;
	return false;
}
