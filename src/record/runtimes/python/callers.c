#include "record/runtimes/python/callers.h"

enum {
	/// So many stacks on each side of a sample are asked.
	WITNESSES = 64,
	/// With two callers that take turns, so many agree on the wrong one for one sample in 256.
	LEAST_AGREEING = 8,
};

/// Frames of one entry into the loop, from some frame to the outermost.
struct frame_run {
	const struct python_frame *frames;
	size_t count;
};

/// Empty if the stack has no entry with that native frame.
static struct frame_run run_in(const struct sighting *sighting, const struct loop_entry *entry)
{
	for (size_t first = 0, i = 0; i < sighting->depth; i++) {
		uint64_t anchor = sighting->frames[i].anchor;
		if ((anchor >= entry->start && anchor < entry->end) || (sighting->is_cut && i + 1 == sighting->depth))
			return (struct frame_run){ sighting->frames + first, i + 1 - first };
		first = anchor ? i + 1 : first;
	}
	return (struct frame_run){ 0 };
}

/// From the entry's own function on. Empty if that is not there.
static struct frame_run run_from_function(const struct sighting *sighting, const struct loop_entry *entry)
{
	struct frame_run run = run_in(sighting, entry);
	for (; run.count; run.frames++, run.count--)
		if (run.frames->key == entry->key && frame_words_hold(entry->words, run.frames->address))
			break;
	return run;
}

static void hear_witness(struct python_callers *callers, struct frame_run run)
{
	size_t same = 0;
	for (; same < MIN(callers->count, run.count) && callers->frames[same].key == run.frames[same].key; same++)
		if (same < 64 && callers->frames[same].offset != run.frames[same].offset)
			callers->without_line |= BIT(same);
	if (same < MAX(callers->count, run.count))
		callers->first_unsure = MIN(callers->first_unsure, same);
}

/// The outer frames that the stacks just before and after have in common, at the same instruction.
static struct python_callers lasting_frames(const struct python_history *history, size_t until,
					    const struct loop_entry *entry)
{
	if (!history->count)
		return (struct python_callers){ 0 };
	struct frame_run before = run_in(&history->items[until ? until - 1 : 0], entry);
	struct frame_run after = run_in(&history->items[MIN(until, history->count - 1)], entry);
	size_t count = 0;
	for (bool has_moved = false; !has_moved && count < MIN(before.count, after.count); count++) {
		const struct python_frame *one = &before.frames[before.count - 1 - count];
		const struct python_frame *other = &after.frames[after.count - 1 - count];
		if (one->key != other->key || one->address != other->address || one->key == entry->key)
			break;
		has_moved = one->offset != other->offset;
	}
	// The innermost of them has gone on since, so its line says nothing.
	return (struct python_callers){ count ? before.frames + before.count - count : NULL, count, .without_line = 1 };
}

struct python_callers python_find_callers(const struct python_history *history, uint64_t time,
					  const struct loop_entry *entry)
{
	size_t until = python_history_until(history, time), agreeing = 0;
	struct python_callers callers = { .first_unsure = SIZE_MAX };
	// The nearest first, from each side in turn.
	for (size_t turn = 0; entry->key && turn < 2ULL * WITNESSES; turn++) {
		size_t at = turn % 2 ? until + turn / 2 : until - 1 - turn / 2;
		struct frame_run run =
			at < history->count ? run_from_function(&history->items[at], entry) : (struct frame_run){ 0 };
		if (!run.count)
			continue;
		run = (struct frame_run){ run.frames + 1, run.count - 1 };
		if (!agreeing++) {
			callers.frames = run.frames;
			callers.count = run.count;
		}
		hear_witness(&callers, run);
		// The stack was cut before the entry's outermost frame.
		if (!run.frames[(ptrdiff_t)run.count - 1].anchor)
			callers.first_unsure = MIN(callers.first_unsure, run.count);
	}
	if (!agreeing)
		return lasting_frames(history, until, entry);
	// A function that began an entry at this address has always been seen to, and its native callers are known.
	if (agreeing < LEAST_AGREEING && callers.count)
		callers.first_unsure = 0;
	return callers;
}
