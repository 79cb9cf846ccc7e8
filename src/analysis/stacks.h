// Samples' call chains as names. Each distinct stack is kept once, so its address can be a key.
#pragma once

#include "base/arena.h"
#include "base/set.h"
#include "stream/walk.h"

/// The names last as long as the stream.
struct call_frame {
	/// UNKNOWN_NAME where there is none.
	const char *function, *file;
};

/// From the innermost frame. It has at least one.
struct call_stack {
	size_t count;
	struct call_frame frames[];
};

/// A zeroed one is empty.
struct call_stacks {
	SET_OF(const struct call_stack *);
	struct arena arena;
	VECTOR(struct call_frame) frames;
};

/// The innermost MOST frames of a sample of the slice, or NULL if it has no chain.
MUST_USE struct stint_error *call_stacks_find(struct call_stacks *stacks, const struct slice *slice,
					      const struct observation *seen, size_t most,
					      const struct call_stack **out);

/// The stack of these frames, for a report that leaves some out. NULL if there are none.
MUST_USE struct stint_error *call_stacks_add(struct call_stacks *stacks, const struct call_frame *frames, size_t count,
					     const struct call_stack **out);

void call_stacks_release(struct call_stacks *stacks);
