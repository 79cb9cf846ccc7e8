// Reads what a round says about waits, and hands it on in the order of time.
//
// A thread's switches come through the rings of several CPUs. Whatever happened before one round was drained is in the
// next round at the latest, so notes are held back for one round. Samples made of them then keep the promise of the
// file's rounds.
#pragma once

#include "base/sort.h"
#include "record/instruments/waits/wait_notes.h"
#include "record/layouts.h"

struct queued_note {
	struct wait_note note;
	/// Of its packed details.
	uint32_t offset, size;
};

struct held_notes {
	VECTOR_OF(struct queued_note);
	struct text details;
};

/// The owner fills in the first three members of a zeroed one.
struct wait_queue {
	const struct event_layouts *layouts;
	bool reads_switches, keeps_switches;

	struct held_notes held, spare;
	/// Notes up to `horizon` are due. The next round makes those up to `drained` so.
	uint64_t horizon, drained;
	VECTOR(struct word_pair) order, spare_order;
	size_t next;
	/// The user frames of wakers whose stacks were copied, by the copy's number.
	SET(struct waker_copy {
		uint64_t key;
		uint64_t time;
		struct text frames;
	}) copies;
	struct text waker_chain;
};

void wait_queue_release(struct wait_queue *queue);

/// Appends to OUT those of the records that belong in the file.
MUST_USE struct stint_error *wait_queue_add_round(struct wait_queue *queue, const struct text *records,
						  struct text *out);

/// The next note that is due, or NULL. It and its details last until the next call.
const struct wait_note *wait_queue_next(struct wait_queue *queue, struct wait_details *details);

/// The note that is due so many after the next, or NULL.
static inline const struct wait_note *wait_queue_peek(const struct wait_queue *queue, size_t ahead)
{
	size_t place = queue->next + ahead;
	return place < queue->order.count ? &queue->held.items[queue->order.items[place].value].note : NULL;
}

/// False unless the record is a SWITCH or SWITCH_CPU_WIDE.
bool note_of_switch(const struct event_layouts *layouts, const uint8_t *record, struct wait_note *note);
/// False unless it tells of a birth, an end, a new name or a new file of code.
bool note_of_change(const struct event_layouts *layouts, const uint8_t *record, struct wait_note *note);
