// Follows a thread's frames through the copy of its stack.
#pragma once

#include "unwind/known_code.h"

enum {
	/// A frame takes a word of the copy at least, so only signal frames that lead in a circle come this far.
	MOST_FRAMES = MOST_RECORD_BYTES / sizeof(uint64_t)
};

struct copied_stack {
	const struct sample_extras *extras;
	/// Why the copy ends where it does.
	enum stack_end end;
	/// The user's frames as the kernel walked them, if it did.
	struct words walked;
};

/// Appends the user's frames to CHAIN, which has room for MOST_FRAMES + 1, and tells why they end.
enum stack_end walk_copy(const struct code_scene *code, const struct copied_stack *stack, struct addresses *chain);
