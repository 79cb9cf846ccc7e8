// Wakers for the `switch` means, from samples of the tracepoint sched_waking.
//
// Older kernels give such a sample to the events of the thread that is woken too. On the others, a waker is seen only
// if a thread of the target was on its CPU. The event is in no file. Each sample becomes a note, and goes on to be
// unwound only if a thread was the waker.
#pragma once

#include "binary/kernel/kallsyms.h"
#include "kernel/rings.h"
#include "kernel/tasks.h"
#include "record/layouts.h"

/// A zeroed one is closed, and has no rings.
struct wait_wakings {
	struct event_list events;
	struct counters *counters;
	struct rings rings;
	VECTOR(uint64_t) ids;
	/// Where the raw data has the thread that is woken.
	size_t woken_at;
	bool has_kernel_frames;
	/// Only the names of its functions tell a timer from a device, and a loopback's packets from a network's.
	struct kallsyms kallsyms;
	SET(struct named_waker {
		pid_t key;
		struct task_status status;
	}) names;
	uint64_t named_since;
	struct text chain;
};

/// COPY_ATTR is that of the switches. After an error it is closed.
MUST_USE struct stint_error *wait_wakings_open(struct wait_wakings *wakings, struct target *target,
					       const struct perf_event_attr *copy_attr, bool has_kernel_frames);
void wait_wakings_release(struct wait_wakings *wakings);

/// Appends a note of a sample. NEEDS_STACK says whether the sample is to be unwound.
MUST_USE struct stint_error *wait_wakings_see(struct wait_wakings *wakings, const struct recorded_event *event,
					      const uint8_t *record, struct text *notes, bool *needs_stack);

/// The number by which the note knows the sample's copy of the stack.
static inline uint64_t number_of_waking(const struct sample *sample)
{
	return hash_mix(sample->time, (uint32_t)sample->tid) | 1;
}
