// The recorder's side of the BPF program: turns what that saw into notes, and teaches it how to walk stacks.
#pragma once

#include "kernel/wait_tracer.h"
#include "record/wait_poller.h"

struct instant {
	uint64_t monotonic, recorded;
};

/// The owner fills in the first member of a zeroed one.
struct wait_tracing {
	struct wait_tracer *tracer;
	/// The frames of each stack that the program has walked, in `frames`.
	SET(struct walked_stack {
		uint64_t key;
		size_t offset;
		size_t depth;
	}) stacks;
	struct text frames, spare;
	/// The ledger has heard of the open waits that began before this.
	uint64_t open_waits_read;
};

void wait_tracing_release(struct wait_tracing *tracing);

/// Appends notes of the waits that have ended. With OPEN_TOO, also of those that are under way, and the poller hears of
/// any that has no stack. NOW is the present on the kernel's monotonic clock, and on the recording's.
MUST_USE struct stint_error *wait_tracing_collect(struct wait_tracing *tracing, bool open_too, struct instant now,
						  struct wait_poller *poller, struct text *notes);

/// For backlog_observe_waits(), with the tracer for its context.
void wait_tracing_teach(void *context, const struct sample_setting *setting, struct words chain);
