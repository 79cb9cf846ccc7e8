// How far stacks got, and what to tell the user of those that did not reach their thread's root.
#pragma once

#include "base/notes.h"
#include "perfdata/recording.h"

enum stack_end {
	STACK_WHOLE,
	/// The kernel walked it to its root, past a function that may have hidden callers.
	STACK_SKIPS,
	/// The same, but unmarked: the function was being entered or left.
	STACK_IN_PASSING,
	/// The kernel's walk ended at once, in a file that was not found.
	STACK_UNCHECKED,
	/// The rest are marked as truncated. The kernel's walk met code without frame pointers.
	STACK_NO_POINTER,
	STACK_AT_LIMIT,
	/// The kernel could not read the next frame record.
	STACK_UNREAD,
	/// The rest is about stacks that stint unwound. The copy was full.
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
	/// The sample is precise, and its stack does not fit its address.
	STACK_SKIDDED,
	/// The CPU's record of calls was full.
	STACK_PAST_BRANCHES,
	/// The recorder marked it, and the file does not say why.
	STACK_MARKED,
	STACK_END_COUNT,
};

static inline bool is_truncation(enum stack_end end)
{
	return end >= STACK_NO_POINTER;
}

/// A zeroed one is empty.
struct stack_ends {
	struct stack_sum {
		uint64_t stacks, period;
	} shown[STACK_END_COUNT];
	/// What the periods count: 0 for nothing yet, and MIXED_UNITS if they cannot be summed.
	uint64_t unit;
	/// The event that was counted last.
	const struct recorded_event *event;
	/// An estimate, for the kernel's chains that were shown as they are.
	uint64_t unmarked[STACK_END_COUNT];
	/// The largest copy of a stack that was asked for.
	uint32_t copy_bytes;
	/// Some process ran the JVM.
	bool saw_java;
};

#define MIXED_UNITS UINT64_MAX

/// Makes EVENT the one that was counted last.
void stack_ends_meet(struct stack_ends *ends, const struct recorded_event *event);

static inline void stack_ends_count(struct stack_ends *ends, const struct recorded_event *event, enum stack_end end,
				    uint64_t period)
{
	if (UNLIKELY(event != ends->event))
		stack_ends_meet(ends, event);
	ends->shown[end].stacks++;
	ends->shown[end].period += period;
}

void stack_ends_add(struct stack_ends *sum, const struct stack_ends *part);

/// Gives the share of truncated stacks, with their causes and cures. Stacks are weighed by period, as a table is.
void stack_ends_note(const struct stack_ends *ends, const struct notes *notes);
