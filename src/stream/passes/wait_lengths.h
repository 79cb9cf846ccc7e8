// How many single waits each piece of a wait's sample stands for, and how long they were.
//
// A wait counts once, with its whole length, in the last piece that has any part of it.
#pragma once

#include "perfdata/wait_causes.h"
#include "stream/passes/completed.h"
#include "stream/passes/time_cuts.h"

struct alike_waits {
	uint64_t count, nanoseconds;
	/// When the one wait ended. Unless it is exact, they had ended by then, and the length is their longest or, in
	/// a recording without causes, their mean.
	uint64_t end;
	bool is_exact;
};

struct wait_lengths {
	size_t count;
	struct alike_waits items[];
};

/// What a sample tells of its waits.
struct summed_waits {
	const struct wait_cause *cause;
	uint64_t weight, nanoseconds;
	const struct time_spans *spans;
	/// They were recorded, not made up.
	bool has_true_spans;
};

/// A zeroed one is ready.
struct length_counter {
	VECTOR(struct length_group) groups;
	/// The spans that are no single wait's.
	struct time_spans rest;
	VECTOR(struct placed_waits {
		size_t piece;
		struct alike_waits waits;
	}) placed;
};

/// Fills in the lengths of DONE's terms from FIRST on, which are the pieces that CUTTER made of the sample.
MUST_USE struct stint_error *length_counter_count(struct length_counter *counter, const struct summed_waits *sum,
						  struct time_cutter *cutter, struct completed *done, size_t first);

void length_counter_release(struct length_counter *counter);
