// The callers of a Python function, where no stack was read at the instant of its sample.
//
// From 3.11 one entry into the interpreter's loop runs many frames, and the sample's registers tell only the innermost
// and its address. The others come from the stacks that were read before and after. They count as known only if enough
// of those have that function at that address, and all of them with the same callers.
#pragma once

#include "record/runtimes/python/history.h"
#include "record/runtimes/python/loops.h"

/// One entry into the loop.
struct loop_entry {
	/// Its native frame.
	uint64_t start, end;
	const struct frame_words *words;
	/// That of the function which it ran, or 0.
	uint64_t key;
};

/// From the innermost.
struct python_callers {
	const struct python_frame *frames;
	size_t count;
	/// From which on the functions are in doubt, or SIZE_MAX. Some may be missing there too, so it can be `count`.
	size_t first_unsure;
	/// A bit for each of the first 64 that was seen to call from different places.
	uint64_t without_line;
};

struct python_callers python_find_callers(const struct python_history *history, uint64_t time,
					  const struct loop_entry *entry);
