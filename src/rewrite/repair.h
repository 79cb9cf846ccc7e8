// Rewrites any recording that stint reads as a plain file that stock perf reads too.
//
// It decompresses, joins a directory's files, turns the byte order, aligns records, and shortens attrs. A tracepoint
// without a format gets an empty one, which perf insists on. It leaves out the types of record that perf would stop at,
// and a big-endian file's features but for its names and build ids.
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
