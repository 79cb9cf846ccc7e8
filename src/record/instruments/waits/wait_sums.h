// The ledger's output: waits as samples, either one by one or summed by thread, stack and cause.
#pragma once

#include "base/set.h"
#include "perfdata/wait_spans.h"
#include "record/instruments/waits/wait_details.h"

/// One wait, or several that are alike.
struct wait {
	int32_t pid, tid, cpu;
	enum thread_state state;
	uint64_t cgroup, nanoseconds, count;
	/// User frames from the leaf, without a marker. It may be empty.
	struct words stack;
	struct cause cause;
	/// Without any, it is one wait if its count says so. If not, only its sum is known.
	struct lengths lengths;
};

/// The owner fills in the first two members of a zeroed one.
struct wait_sums {
	/// Of the samples that are written.
	uint64_t sample_type, id;
	SET(struct wait_sum {
		uint64_t key;
		struct wait wait;
		/// Where its stack and then its packed cause are in `stacks`, and the size of both.
		size_t offset;
		size_t size;
		/// The thread's sum before it, counting from 1.
		uint32_t earlier;
		/// That of its last span.
		uint32_t epoch;
		struct time_spans spans;
		struct length_groups groups;
		bool is_listed;
	}) sums;
	struct text stacks;
};

void wait_sums_release(struct wait_sums *sums);

/// Appends a sample, after the record of its cause if that has anything to tell. Its lengths must be in order.
void encode_wait(const struct wait_sums *sums, const struct wait *wait, uint64_t time, struct text *out);

/// LATEST heads the list of the thread's sums, and is 0 while that is empty. False if there is no memory.
MUST_USE bool wait_sums_add(struct wait_sums *sums, const struct wait *wait, struct time_span span, uint32_t epoch,
			    uint32_t *latest);

bool has_frame_in(struct words frames, uint64_t address, uint64_t length);
bool wait_sums_have_frame_in(const struct wait_sums *sums, uint32_t latest, uint64_t address, uint64_t length);

/// From `time` on, these addresses of a process mean something else.
struct remapping {
	uint64_t time, address, length;
	int32_t pid;
};

bool waker_has_frame_in(const struct waker *waker, const struct remapping *change);
bool wait_sums_have_waker_in(const struct wait_sums *sums, uint32_t latest, const struct remapping *change);

/// Appends spans and a sample for each sum of a list, which it empties.
void wait_sums_write(struct wait_sums *sums, uint32_t *latest, uint64_t time, struct text *out);

/// Every list must be empty.
void wait_sums_clear(struct wait_sums *sums);
