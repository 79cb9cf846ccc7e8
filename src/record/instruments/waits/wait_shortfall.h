// Tells the user whatever makes the recorded waits less than whole.
#pragma once

#include "kernel/bpf/wait_tracer.h"
#include "record/instruments/waits/wait_ledger.h"
#include "record/options.h"

struct wait_outcome {
	enum wait_means means;
	const struct wait_totals *totals;
	/// BPF's counts, or NULL.
	const struct probe_shared *probe;
	/// How many records the rings had no room for.
	uint64_t lost;
	/// A process whose stacks could not be read, or 0.
	pid_t denied;
	/// The kernel's counts of each thread were read.
	bool has_counts;
};

void note_wait_shortfall(const struct wait_outcome *outcome, const struct notes *notes);
