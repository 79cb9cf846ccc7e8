// Keeps a live profile recent and small, by forgetting some of its samples at each refresh.
//
// Whole samples go, evenly from all piles, so shares stay fair to what is spread thin. Scaling each pile instead would
// round the small ones away, or keep them for ever.
#pragma once

#include "profile/profile.h"

enum {
	/// One sample in so many is forgotten, which is perf's rate.
	FADE_ONE_IN = 8,
	/// Above this many piles, every other sample is, until they fit.
	MOST_FADING_PILES = 100000
};

/// Makes an empty profile of what is left of OLD, and all of FRESH. It has only the frames and stacks that those use.
/// REFRESH counts the calls.
MUST_USE struct stint_error *profile_fade(const struct profile *old, const struct profile *fresh, uint64_t refresh,
					  struct profile *next);
