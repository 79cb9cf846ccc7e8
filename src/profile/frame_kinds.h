// Whose code a frame is.
#pragma once

#include "binary/code/calls.h"
#include "perfdata/format.h"
#include "profile/profile.h"

static inline bool is_user_code(const struct frame *frame)
{
	return frame->key.mode == PERF_RECORD_MISC_USER && frame->key.binary && !is_mark(frame->key.offset);
}

/// These two need a frame with a binary.
static inline bool is_in_c_library(const struct frame *frame)
{
	return binary_is_c_library(frame->key.binary);
}

/// `inject --jit` makes a file of each generated function.
static inline bool is_generated(const struct frame *frame)
{
	return binary_identity(frame->key.binary)->kind == BINARY_JIT ||
	       starts_with(binary_short_name(frame->key.binary), "jitted-");
}

/// How many of a stack's innermost frames are not its thread's own, but tell the cause of its wait.
static inline size_t cause_depth(const struct profile *profile, const struct stack *stack)
{
	size_t depth = stack->depth;
	while (depth && !is_cause_mark(profile->frames.items[stack->frames[depth - 1]].key.offset))
		depth--;
	return depth;
}
