// What each line of source, and each instruction that was sampled, weighs within its function of a named profile.
//
// It points into the binaries of the streams, so those must be shared (stream_borrow_binaries) and outlive it.
#pragma once

#include "profile/profile.h"

struct line_sum {
	/// With only the first two, it is of the whole function.
	struct line_key {
		/// The function is as it was before the profile was settled.
		uint32_t function, event;
		const struct source_line *line;
		/// Unless NULL, the line is that function's, which was inlined here. It then has only a `self`.
		const struct symbol *inlined;
		/// Unless NULL, it is of the instruction at this offset, and likewise.
		struct binary *binary;
		uint64_t offset;
	} key;
	/// Periods: of the samples that fell in it, and of those with it anywhere in their stacks.
	uint64_t self, total;
	/// A binary that has the line.
	struct binary *owner;
	/// Private: the last pile that was added to the total.
	uint64_t pile;
};

/// Where a frame's sums are, in the event with which it was last seen.
struct frame_sums {
	uint32_t event, whole, line;
};

/// A zeroed one is empty.
struct line_sums {
	SET_OF(struct line_sum);
	/// Private: by frame of the profile at hand.
	VECTOR(struct frame_sums) frames;
	uint64_t piles;
};

/// What the profile must be collected with.
enum {
	LINE_SUMS_DETAILS = DETAIL_SAMPLED_OFFSET,
	LINE_SUMS_SOURCE = SOURCE_LINES | SOURCE_FULL_PATHS
};

MUST_USE struct stint_error *line_sums_begin(struct line_sums *sums, const struct profile *profile);

/// FUNCTIONS has, by frame, its named function + 1, or 0 if it has none.
MUST_USE struct stint_error *line_sums_add(struct line_sums *sums, const struct profile *profile,
					   const struct pile *pile, uint32_t event, const uint32_t *functions);
void line_sums_release(struct line_sums *sums);
