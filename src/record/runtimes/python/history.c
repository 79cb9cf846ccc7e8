#include "record/runtimes/python/history.h"

#include "base/bisect.h"

enum {
	/// Notes come a round or two before their samples.
	KEPT_NS = 500 * NS_PER_MS,
	/// So many are kept however old they are, for a thread that seldom runs.
	LEAST_KEPT = 32,
	/// A virtual machine may be stopped between a reading and its sample.
	MOST_GAP_NS = 20 * NS_PER_MS,
	/// Other hooks may come between the two as well.
	MOST_BETWEEN = 2,
};

void python_history_release(struct python_history *history)
{
	FOR_EACH(sighting, history)
		free(sighting->frames);
	VECTOR_RELEASE(history);
}

size_t python_history_until(const struct python_history *history, uint64_t time)
{
	return BISECT(history->count, at, history->items[at].time <= time);
}

/// Only when half can go, so that little is moved.
static void forget_before(struct python_history *history, uint64_t time)
{
	size_t old = history->count / 2;
	if (old < LEAST_KEPT || history->items[old].time >= time)
		return;
	for (size_t i = 0; i < old; i++)
		free(history->items[i].frames);
	history->count -= old;
	memmove(history->items, history->items + old, history->count * sizeof(*history->items));
}

bool python_history_add(struct python_history *history, struct cursor message, uint64_t time,
			const struct sighting **added)
{
	struct python_stack sent;
	*added = NULL;
	const void *head = cursor_take(&message, 1, offsetof(struct python_stack, frames));
	if (!head)
		return true;
	memcpy(&sent, head, offsetof(struct python_stack, frames));
	const void *frames = cursor_take(&message, sent.depth, sizeof(*sent.frames));
	if (!frames)
		return true;
	forget_before(history, time - MIN(time, KEPT_NS));
	struct sighting sighting = { time, sent.pc, sent.stack_pointer, sent.depth, sent.is_cut };
	if (!VECTOR_RESERVE(history, 1) || !(sighting.frames = malloc(MAX(sent.depth, 1) * sizeof(*sent.frames))))
		return false;
	memcpy(sighting.frames, frames, sent.depth * sizeof(*sent.frames));
	size_t place = python_history_until(history, time);
	memmove(history->items + place + 1, history->items + place, (history->count++ - place) * sizeof(sighting));
	history->items[place] = sighting;
	*added = &history->items[place];
	return true;
}

const struct sighting *python_history_at(const struct python_history *history, uint64_t time, uint64_t pc,
					 uint64_t stack_pointer)
{
	size_t until = python_history_until(history, time);
	const struct sighting *nearest = NULL;
	uint64_t least = MOST_GAP_NS;
	for (size_t i = until - MIN(until, MOST_BETWEEN); i < MIN(until + MOST_BETWEEN, history->count); i++) {
		const struct sighting *sighting = &history->items[i];
		uint64_t gap = MAX(sighting->time, time) - MIN(sighting->time, time);
		if (sighting->pc == pc && sighting->stack_pointer == stack_pointer && gap < least) {
			nearest = sighting;
			least = gap;
		}
	}
	return nearest;
}
