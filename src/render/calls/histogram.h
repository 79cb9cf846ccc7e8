// A function's calls by their length, in steps of 1, 2, 5, 10 and so on.
#pragma once

#include "stream/call_log.h"

/// From `least_ns` up to `below_ns`. Empty steps that follow each other are one.
struct length_step {
	uint64_t least_ns, below_ns;
	size_t count;
};

/// Start with a zeroed STEP. False after the one with the longest call.
MUST_USE bool histogram_next(const struct logged_function *function, struct length_step *step);
