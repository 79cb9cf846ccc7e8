// The recorder's side of the BPF program: turns what that saw into notes, and teaches it how to walk stacks.
#pragma once

#include "kernel/bpf/wait_tracer.h"
#include "record/instruments/waits/wait_poller.h"

/// The owner fills in the first members of a zeroed one.
struct wait_tracing {
	struct wait_tracer *tracer;
	/// The program's clock and the recording's, which may be one function.
	uint64_t (*monotonic_clock)(const void *context), (*recorded_clock)(const void *context);
	const void *context;

	/// The frames of each stack that the program has walked, in `frames`.
	SET(struct walked_stack {
		uint64_t key;
		size_t offset;
		size_t depth;
	}) stacks;
	struct text frames, spare, waker_chain;
	char waker_name[PROBE_NAME_BYTES + 1];
	/// The poller has heard of the open waits that began before the last cut.
	uint64_t last_cut, untold_ends;
};

void wait_tracing_release(struct wait_tracing *tracing);

enum wait_collection {
	COLLECT_ENDED,
	/// Also those that are under way. The poller hears of any that has no stack.
	COLLECT_OPEN,
	COLLECT_OPEN_WITH_STACKS,
};

/// Appends notes of waits. They are complete up to the time in UNTIL, however long this takes.
MUST_USE struct stint_error *wait_tracing_collect(struct wait_tracing *tracing, enum wait_collection what,
						  struct wait_poller *poller, struct text *notes, uint64_t *until);

/// For backlog_observe_waits(), with the tracer for its context.
void wait_tracing_teach(void *context, const struct sample_setting *setting, struct words chain);
