// Loads the BPF program of wait_probe.h, and reaches its maps and rings.
#pragma once

#include "kernel/bpf/subject_names.h"
#include "kernel/bpf/wait_probe.h"
#include "kernel/rings.h"

struct wait_tracer {
	struct probe_shared *shared;
	struct probe_bucket *buckets;
	struct probe_sums *sum_tables;
	/// One of each for every CPU. A sample in the first has nothing but a `struct probe_message`.
	VECTOR(struct ring) message_rings, copy_rings;
	/// Of the events that send copies.
	VECTOR(uint64_t) copy_ids;

	/// What was last read of the maps.
	VECTOR(struct probe_summed) sums;
	VECTOR(struct probe_thread) threads, ended_threads;

	struct subject_namer namer;

	struct bpf_object *object;
	VECTOR(struct bpf_link *) links;
	int seeds_fd;
};

/// As in `struct probe_shared`.
struct wait_tracer_times {
	uint64_t start, least_ns_apart, epoch_ns;
};

/// Nothing is watched yet, unless the target is CPUs. COPY_ATTR has the fields and the clock for copies of stacks, and
/// its `inherit` says whether to follow births. Kernel frames are taken unless it has `exclude_kernel`.
MUST_USE struct stint_error *wait_tracer_new(const struct target *target, const struct perf_event_attr *copy_attr,
					     struct wait_tracer_times times, struct wait_tracer **out);
void wait_tracer_free(struct wait_tracer *tracer);
DEFINE_OWNED(wait_tracer)

/// Watches a thread that exists.
MUST_USE struct stint_error *wait_tracer_seed(struct wait_tracer *tracer, pid_t tid);

/// Moves the sums from the kernel to `sums`.
MUST_USE struct stint_error *wait_tracer_take_sums(struct wait_tracer *tracer);

/// Fills `threads` with those that are tracked, and `ended_threads` with those whose ends found no room.
MUST_USE struct stint_error *wait_tracer_read_threads(struct wait_tracer *tracer);
