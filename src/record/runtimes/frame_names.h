// Numbers the functions of runtimes, and writes the records that name them (perfdata/runtime_frames.h).
#pragma once

#include "base/words.h"
#include "binary/binary.h"
#include "perfdata/runtime_frames.h"

struct numbered_function {
	struct {
		const char *name, *file;
		uint64_t first_line;
	} key;
};

/// A zeroed one is empty. Its owner writes `records` ahead of the sample at hand, and empties it.
struct frame_names {
	struct text records;

	/// Private.
	struct strings strings;
	SET(struct numbered_function) functions;
	SET(struct { const char *key; }) interpreters;
};

void frame_names_release(struct frame_names *names);

/// Gives FUNCTION the `number` that runtime_frame() takes. The same names get the same number in every process, for the
/// whole recording. False if there is no memory or no number left.
MUST_USE bool frame_names_number(struct frame_names *names, struct runtime_function *function);

/// Has readers hide the frames of this file in any stack that has a runtime's frames.
MUST_USE bool frame_names_hide(struct frame_names *names, const struct binary *interpreter);
