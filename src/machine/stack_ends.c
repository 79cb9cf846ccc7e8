#include "machine/stack_ends.h"

#include "perfdata/format.h"

#include <inttypes.h>
#include <math.h>

enum {
	/// A cause of less than this share, in percent, is told only with -v. Every process has some as it starts and
	/// ends.
	TOLERATED_PERCENT = 1,
	/// Fewer chains than this tell nothing of a program.
	LEAST_WALKED = 20,
	NEARLY_MOST_COPY_BYTES = 64000,
};

#define FRAME_POINTER_CURE "Build with -fno-omit-frame-pointer, and record with --call-graph fp."
#define UNDESCRIBED "reach code with neither unwind tables nor frame pointers."
#define UNWINDING_CURE "Record with --call-graph auto."

static void add_unit(struct stack_ends *ends, uint64_t unit)
{
	if (unit && unit != ends->unit)
		ends->unit = ends->unit ? MIXED_UNITS : unit;
}

void stack_ends_meet(struct stack_ends *ends, const struct recorded_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool is_time = event->is_wait || (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK);
	// The upper half of a config only chooses the kind of core.
	add_unit(ends, is_time ? 1 : (attr->type + 1ULL) << 32 | (uint32_t)attr->config);
	ends->event = event;
}

void stack_ends_add(struct stack_ends *sum, const struct stack_ends *part)
{
	for (size_t end = 0; end < STACK_END_COUNT; end++) {
		sum->shown[end].stacks += part->shown[end].stacks;
		sum->shown[end].period += part->shown[end].period;
		sum->unmarked[end] += part->unmarked[end];
	}
	add_unit(sum, part->unit);
	sum->saw_java |= part->saw_java;
	sum->copy_bytes = MAX(sum->copy_bytes, part->copy_bytes);
}

static const char *explanation_of(const struct stack_ends *ends, enum stack_end end)
{
	switch (end) {
	case STACK_NO_POINTER:
		return "reach code without frame pointers, where the kernel's walk ends. " UNWINDING_CURE;
	case STACK_AT_LIMIT:
		return "are deeper than the kernel's limit on frames. Record with --call-graph auto, which has none.";
	case STACK_UNREAD:
		return "have a frame that the kernel could not read, as when a process starts or ends.";
	case STACK_SKIDDED:
		return "are precise samples, whose stack had moved on when it was copied. Record an event without :p "
		       "or :P.";
	case STACK_PAST_BRANCHES:
		return "are deeper than the CPU's record of calls. " UNWINDING_CURE;
	case STACK_PAST_COPY:
		// As with --heap, to which no flag gives more.
		if (ends->copy_bytes >= NEARLY_MOST_COPY_BYTES && ends->copy_bytes < MOST_STACK_COPY_BYTES)
			return "are deeper than the 64 KB that were copied.";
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
		if (ends->saw_java)
			return UNDESCRIBED " For Java, record with --call-graph auto.";
		return UNDESCRIBED " If it is C or C++, build it with -fasynchronous-unwind-tables.";
	case STACK_OTHER_MACHINE:
		return "are of code that is neither x86-64 nor arm64. Record it with --call-graph fp.";
	case STACK_HURRIED:
		return "were shortened because the recorder fell behind. Lower the frequency with -F.";
	default:
		return "were cut when they were recorded, as a few are when a process starts or ends. If many are: "
		       "a stack of over 64 KB needs frame pointers and --call-graph fp.";
	}
}

/// Fills in the PERCENTS of the weights, and gives the sum of those that are truncated.
static double share_out(const uint64_t *weights, double *percents)
{
	double all = 0, cut = 0;
	for (size_t end = 0; end < STACK_END_COUNT; end++)
		all += (double)weights[end];
	for (size_t end = 0; end < STACK_END_COUNT; end++) {
		percents[end] = all ? 100 * (double)weights[end] / all : 0;
		cut += is_truncation(end) ? percents[end] : 0;
	}
	return cut;
}

static void note_causes(const struct stack_ends *ends, const double *percents, enum note_level level,
			const struct notes *notes)
{
	double most = 0;
	for (size_t end = STACK_NO_POINTER; end < STACK_END_COUNT; end++)
		most = MAX(most, percents[end]);
	for (size_t end = STACK_NO_POINTER; end < STACK_END_COUNT; end++)
		if (percents[end])
			note(notes, percents[end] >= TOLERATED_PERCENT || percents[end] == most ? level : NOTE_DETAIL,
			     "%6.2f%% %s", percents[end], explanation_of(ends, end));
}

static void note_unchecked(const double *percents, uint64_t stacks, const struct notes *notes)
{
	if (stacks >= LEAST_WALKED && percents[STACK_UNCHECKED] > 50)
		note(notes, NOTE_GAP,
		     "most call chains are cut short, as they are in code without frame pointers. " UNWINDING_CURE);
}

static void note_shown(const struct stack_ends *ends, const struct notes *notes)
{
	uint64_t weights[STACK_END_COUNT], all = 0, cut = 0, cut_unwound = 0, period = 0;
	for (size_t end = 0; end < STACK_END_COUNT; end++) {
		all += ends->shown[end].stacks;
		cut += is_truncation(end) ? ends->shown[end].stacks : 0;
		cut_unwound += end >= STACK_PAST_COPY ? ends->shown[end].stacks : 0;
		period |= ends->shown[end].period;
	}
	for (size_t end = 0; end < STACK_END_COUNT; end++)
		weights[end] = period && ends->unit != MIXED_UNITS ? ends->shown[end].period : ends->shown[end].stacks;
	double percents[STACK_END_COUNT], percent = share_out(weights, percents);
	// The loader has no frame pointers, so every recording of them has a few.
	enum note_level level = cut_unwound || percent >= TOLERATED_PERCENT ? NOTE_GAP : NOTE_DETAIL;
	bool is_uneven = cut && fabs(percent - 100 * (double)cut / (double)all) >= 1;
	if (cut)
		note(notes, level, "%.2f%% of the stacks%s (%" PRIu64 " of %" PRIu64 "%s) end in " TRUNCATED_NAME ":",
		     percent, is_uneven ? " by weight" : "", cut, all, is_uneven ? " by count" : "");
	note_causes(ends, percents, level, notes);
	if (percents[STACK_SKIPS] >= TOLERATED_PERCENT)
		note(notes, NOTE_GAP,
		     "%.2f%% of the stacks have " SKIPPED_NAME
		     " where code without frame pointers may hide callers. " UNWINDING_CURE,
		     percents[STACK_SKIPS]);
	if (percents[STACK_IN_PASSING] >= TOLERATED_PERCENT)
		note(notes, NOTE_GAP,
		     "%.2f%% of the stacks were taken as a function began or returned, and lack its caller here, as in "
		     "perf. "
		     "flame and export put it back.",
		     percents[STACK_IN_PASSING]);
	note_unchecked(percents, all, notes);
}

static void note_unmarked(const struct stack_ends *ends, const struct notes *notes)
{
	uint64_t all = 0;
	for (size_t end = 0; end < STACK_END_COUNT; end++)
		all += ends->unmarked[end];
	double percents[STACK_END_COUNT], percent = share_out(ends->unmarked, percents);
	if (percent >= TOLERATED_PERCENT) {
		note(notes, NOTE_GAP,
		     "%s call chains are cut short, about %.0f%%. They are shown as the kernel walked them, while "
		     "report and flame end them in " TRUNCATED_NAME ":",
		     percent > 50 ? "most" : "some", percent);
		note_causes(ends, percents, NOTE_GAP, notes);
	}
	if (percents[STACK_SKIPS] >= TOLERATED_PERCENT)
		note(notes, NOTE_GAP,
		     "about %.0f%% of the call chains skip the caller of a function that had not set its frame "
		     "pointer. report and flame put it back, or show " SKIPPED_NAME ".",
		     percents[STACK_SKIPS]);
	note_unchecked(percents, all, notes);
}

void stack_ends_note(const struct stack_ends *ends, const struct notes *notes)
{
	note_shown(ends, notes);
	note_unmarked(ends, notes);
}
