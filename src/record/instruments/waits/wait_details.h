// What is known of a wait beside its times: its stack, its cause, and the lengths of the waits in a sum.
//
// These structs only point. Whoever keeps one packs it into bytes of their own, which are equal if the causes are.
#pragma once

#include "perfdata/wait_causes.h"

/// A zeroed one knows nothing. Names may be NULL, except in one that was unpacked.
struct cause {
	struct waker waker;
	struct wait_object object;
	/// Where the thread waited in the kernel: from the leaf, and without a marker.
	struct words kernel_frames;
};

/// Appends whole words, and nothing for a cause that knows nothing.
void cause_pack(struct text *out, const struct cause *cause);
struct cause cause_unpack(const void *bytes, size_t size);

/// Takes from MORE each part that CAUSE lacks.
void cause_complete(struct cause *cause, const struct cause *more);

/// In any order. A count may be negative, in two's complement, to take back a wait whose system call went on.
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

/// From the shortest.
struct length_groups {
	VECTOR_OF(struct length_group);
};

/// Joins a group to that of its class. False if there is no memory.
MUST_USE bool length_groups_add(struct length_groups *groups, struct length_group more);
