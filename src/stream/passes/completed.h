// What an ordered pass makes of a window's entries.
#pragma once

#include "perfdata/recording.h"
#include "stream/entries.h"

struct wait_cause;
struct wait_lengths;

/// What a sample's record and its entry's event no longer tell, once a pass has been over it.
struct sample_terms {
	uint64_t period;
	/// What says how the record is laid out.
	const struct recorded_event *format;
	/// Unless 0, it replaces the record's.
	uint64_t time;
	/// Of a wait, if the recording tells. It lasts as long as the window.
	const struct wait_cause *cause;
	/// Likewise the single waits that count in it, if the reader needs them and there are any.
	const struct wait_lengths *lengths;
	/// Unless 0, it is a piece of a wait that began at this time.
	uint64_t since;
	/// In a view of the heap: an enum heap_part, and the sample's variance over its period.
	uint32_t heap_part, heap_grain;
};

/// A zeroed one is empty.
struct completed {
	struct entries entries;
	VECTOR(struct sample_terms) terms;
	/// Holds the records that the pass made.
	struct arena records;
};

MUST_USE static inline struct stint_error *completed_add(struct completed *done, struct entry entry,
							 struct sample_terms terms)
{
	return VECTOR_PUSH(&done->entries, entry) && VECTOR_PUSH(&done->terms, terms) ? NULL : error_no_memory();
}

/// Gives a window the result, and takes its old list to use again.
static inline void completed_hand_over(struct completed *done, struct entries *entries,
				       const struct sample_terms **terms)
{
	entries_exchange(entries, &done->entries);
	*terms = done->terms.items;
}

static inline void completed_clear(struct completed *done)
{
	arena_release(&done->records);
	done->entries.count = done->terms.count = 0;
}

static inline void completed_release(struct completed *done)
{
	arena_release(&done->records);
	VECTOR_RELEASE(&done->entries);
	VECTOR_RELEASE(&done->terms);
}
