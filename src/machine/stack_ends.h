// How far stacks got, and what to tell the user of those that did not reach their thread's root.
#pragma once

#include "base/notes.h"

enum stack_end {
	STACK_WHOLE,
	/// The rest is about stacks that stint unwound, and marked as truncated. The copy was full.
	STACK_PAST_COPY,
	/// The kernel stopped copying at a page that was not in memory, or the task was starting or ending.
	STACK_NOT_COPIED,
	/// A signal handler, or Go's runtime, ran on a stack of its own.
	STACK_ELSEWHERE,
	STACK_FILE_MISSING,
	/// No table describes the code, and it keeps no frame pointer; or the table led to no caller.
	STACK_UNDESCRIBED,
	STACK_OTHER_MACHINE,
	/// The recorder was behind, and dropped part of the copy.
	STACK_HURRIED,
	/// The recorder marked it, and the file does not say why.
	STACK_MARKED,
	STACK_END_COUNT,
};

/// A zeroed one is empty.
struct stack_ends {
	uint64_t unwound[STACK_END_COUNT];
	/// Of the chains that the kernel walked: those looked at, those that end at once, and those at its limit.
	uint64_t walked, walked_short, walked_to_limit;
	/// The largest copy of a stack that was asked for.
	uint32_t copy_bytes;
};

void stack_ends_add(struct stack_ends *sum, const struct stack_ends *part);

/// Gives the share of truncated stacks, with their causes and cures, and a hint if most of the kernel's are cut short.
void stack_ends_note(const struct stack_ends *ends, const struct notes *notes);
