// Rewrites any recording that stint reads as a plain file that stock perf reads too.
#pragma once

#include "perfdata/reader.h"

struct repair_result {
	uint64_t records, samples;
	/// Of types that perf would stop at.
	uint64_t dropped;
};

/// Reads INPUT and writes OUTPUT, whole or not at all. INPUT is never changed.
MUST_USE struct stint_error *repair(const char *input, bool any_owner, const char *output, const struct notes *notes,
				    struct repair_result *result);
