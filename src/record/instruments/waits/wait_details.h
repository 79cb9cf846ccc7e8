// What is known of a wait beside its times: its stack, its cause, and the lengths of the waits in a sum.
//
// These structs only point. Whoever keeps one packs it into bytes of their own, which are equal if the causes are.
#pragma once

#include "perfdata/wait_causes.h"

/// A thread that gets no CPU for so long after it was woken loses its waker's user frames. Readers would not know the
/// mappings of a waker that has ended for much longer.
#define WAKER_MEMORY_NS (1500 * NS_PER_MS)

static inline struct words text_words(const struct text *text)
{
	return (struct words){ (const uint8_t *)text->items, text->count / sizeof(uint64_t) };
}

/// Where the frames begin that follow the marker of user space, or 0.
static inline size_t first_user_frame(struct words chain)
{
	for (size_t i = 0; i < chain.count; i++)
		if (word_at(chain, i) == PERF_CONTEXT_USER)
			return i + 1;
	return 0;
}

/// A zeroed one knows nothing. Names may be NULL, except in one that was unpacked.
struct cause {
	struct waker waker;
	struct wait_object object;
	/// Where the thread waited in the kernel: from the leaf, and without a marker.
	struct words kernel_frames;
	/// When the waker's chain was taken; for a sum, the last time.
	uint64_t waking;
	/// Unless 0, the waker's user frames are those of the copy with this number, which the queue of notes adds.
	uint64_t waker_copy;
};

/// Appends whole words, and nothing for a cause that knows nothing.
void cause_pack(struct text *out, const struct cause *cause);
struct cause cause_unpack(const void *bytes, size_t size);

/// Takes from MORE each part that CAUSE lacks.
void cause_complete(struct cause *cause, const struct cause *more);

/// From the shortest.
struct lengths {
	const struct length_group *items;
	size_t count;
};

struct wait_details {
	/// User frames from the leaf, without a marker.
	struct words chain;
	struct cause cause;
	/// Of the blocked parts, and of the waits for a CPU. A single wait needs neither.
	struct lengths blocked, runnable;
};

/// Likewise. OUT must hold whole words.
void wait_details_pack(struct text *out, const struct wait_details *details);
struct wait_details wait_details_unpack(const void *bytes, size_t size);

/// Likewise.
struct length_groups {
	VECTOR_OF(struct length_group);
};

/// Joins a group to that of its class. False if there is no memory.
MUST_USE bool length_groups_add(struct length_groups *groups, struct length_group more);

/// Takes one wait of this length out of its group, if that has any.
void length_groups_take_back(struct length_groups *groups, uint64_t length);

/// Its length is not known, or is told with a later part of its system call.
extern const struct lengths no_whole_wait;
