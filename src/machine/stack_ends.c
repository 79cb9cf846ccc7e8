#include "machine/stack_ends.h"

#include "perfdata/format.h"

#include <inttypes.h>

enum {
	/// A cause of less than this share, in percent, is told only with -v. Every process has some as it starts and
	/// ends.
	TOLERATED_PERCENT = 1,
	/// Fewer chains than this tell nothing of a program.
	LEAST_WALKED = 20,
};

#define FRAME_POINTER_CURE "Build with -fno-omit-frame-pointer, and record with --call-graph fp."

void stack_ends_add(struct stack_ends *sum, const struct stack_ends *part)
{
	for (size_t end = 0; end < STACK_END_COUNT; end++)
		sum->unwound[end] += part->unwound[end];
	sum->walked += part->walked;
	sum->walked_short += part->walked_short;
	sum->walked_to_limit += part->walked_to_limit;
	sum->copy_bytes = MAX(sum->copy_bytes, part->copy_bytes);
}

static const char *explanation_of(const struct stack_ends *ends, enum stack_end end)
{
	switch (end) {
	case STACK_PAST_COPY:
		if (ends->copy_bytes < MOST_STACK_COPY_BYTES)
			return "are deeper than the part that was copied. Record with --call-graph auto, which copies "
			       "64 KB.";
		return "are deeper than the 64 KB that the kernel can copy. " FRAME_POINTER_CURE;
	case STACK_NOT_COPIED:
		return "have a page that was not in memory, as when a process starts or ends, or leaves a large local "
		       "array untouched. " FRAME_POINTER_CURE;
	case STACK_ELSEWHERE:
		return "are in a signal handler or a runtime with a stack of its own, which is all that the kernel "
		       "copies. " FRAME_POINTER_CURE;
	case STACK_FILE_MISSING:
		return "reach a file that was not found. Add it with `stint buildid-cache -a FILE`, or give --symfs.";
	case STACK_UNDESCRIBED:
		return "reach code with neither unwind tables nor frame pointers. Build it with "
		       "-fasynchronous-unwind-tables, or run Java with -XX:+PreserveFramePointer.";
	case STACK_OTHER_MACHINE:
		return "are of code that is neither x86-64 nor arm64. Record it with --call-graph fp.";
	case STACK_HURRIED:
		return "were shortened because the recorder fell behind. Lower the frequency with -F.";
	default:
		return "were cut when they were recorded, as a few are when a process starts or ends. If many are: "
		       "Java needs "
		       "-XX:+PreserveFramePointer, and a stack of over 64 KB needs frame pointers and --call-graph fp.";
	}
}

static void note_truncated(const struct stack_ends *ends, const struct notes *notes)
{
	uint64_t all = 0, most = 0;
	for (size_t end = 0; end < STACK_END_COUNT; end++) {
		all += ends->unwound[end];
		most = end == STACK_WHOLE ? most : MAX(most, ends->unwound[end]);
	}
	uint64_t cut = all - ends->unwound[STACK_WHOLE];
	if (!cut)
		return;
	double percent_each = 100.0 / (double)all;
	note(notes, NOTE_INFO, "%.2f%% of the stacks (%" PRIu64 " of %" PRIu64 ") end in " TRUNCATED_NAME ":",
	     (double)cut * percent_each, cut, all);
	for (size_t end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++) {
		double percent = (double)ends->unwound[end] * percent_each;
		if (ends->unwound[end])
			note(notes,
			     percent >= TOLERATED_PERCENT || ends->unwound[end] == most ? NOTE_INFO : NOTE_DETAIL,
			     "%6.2f%% %s", percent, explanation_of(ends, end));
	}
}

void stack_ends_note(const struct stack_ends *ends, const struct notes *notes)
{
	note_truncated(ends, notes);
	if (ends->walked < LEAST_WALKED)
		return;
	if (ends->walked_short > ends->walked / 2)
		note(notes, NOTE_INFO,
		     "most call chains are cut short, as they are in code without frame pointers. Record with "
		     "--call-graph auto.");
	else if (ends->walked_to_limit > ends->walked / 2)
		note(notes, NOTE_INFO,
		     "most call chains are cut short at the kernel's limit on frames. Record with --call-graph auto, "
		     "which has none.");
}
