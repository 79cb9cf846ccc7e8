// The jumps of a listing as arrows, in lanes beside its instructions. The jumps to one place share a lane.
#pragma once

#include "profile/annotation.h"

enum {
	/// The shortest jumps get lanes first. One that gets none has only the head of its arrow.
	MOST_LANES = 8
};

/// A zeroed one is empty.
struct arrows {
	/// For each line, what each lane has there, the innermost first: one of ",'+|", or 0.
	char (*cells)[MOST_LANES];
	size_t lane_count;
};

MUST_USE struct stint_error *arrows_lay_out(const struct annotation *annotation, struct arrows *arrows);
void arrows_release(struct arrows *arrows);

/// Appends what stands before a line's text, which is equally wide for every line.
void text_arrows(struct text *out, const struct arrows *arrows, const struct annotation *annotation, size_t line);
