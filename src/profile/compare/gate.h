// Whether later recordings are slower than a baseline, in running time or in elapsed time, and what is to blame.
//
// It goes by time whatever the table's method, so making one function quicker never fails the others. Ids count as
// their thread's name without its digits, and CPUs, states and a tracepoint's text are not told apart. What came or
// went, generated code and places without a name count for no more than the total grew, and what they lost is taken off
// the growth of the other rows, as after inlining.
#pragma once

#include "profile/compare/comparison.h"
#include "profile/compare/elapsed.h"
#include "stream/census.h"

/// What the gate knows of one recording, beyond its rows.
struct gate_run {
	const char *path;
	/// It is cut, unfinished or damaged, or was recorded so that a part is left out.
	bool is_partial;
	/// The recorder started a command, and saw it end.
	bool command_ended;
	/// How much the kernel dropped or throttled away, as a multiple of what it kept. Infinite if that is unknown.
	double dropped, throttled;
	bool has_elapsed;
	struct elapsed elapsed;
};

/// A zeroed one may be released.
struct gate {
	/// The most growth that passes, in percent of the baseline.
	double limit;
	bool judges_elapsed;
	struct comparison work;
	VECTOR(struct gate_run) runs;
	struct strings strings;
};

/// Readies it to judge the recordings of a TABLE, by those of its keys that mean the same in every run.
void gate_begin(struct gate *gate, const struct comparison *table);

/// What the profiles for gate_add() must tell apart; of enum detail.
unsigned gate_details(const struct gate *gate, const struct recording *recording);

/// The first is the baseline. RUN has the path, which must outlive the gate, and says whether the reader met damage.
MUST_USE struct stint_error *gate_add(struct gate *gate, struct gate_run run, const struct profile *profile,
				      const struct recording *recording, const struct census *census,
				      const struct filter *filter);

/// For the recording that was added last, if it has waits. See elapsed_measure().
MUST_USE struct stint_error *gate_add_elapsed(struct gate *gate, const struct profile *profile,
					      const struct thread_spans *spans, const struct filter *filter);

enum gate_verdict {
	VERDICT_PASSES,
	VERDICT_SLOWER,
	/// The recordings lack what it would take to tell.
	VERDICT_UNKNOWN,
};

/// Unless it passes, REASON gets one line, whose names are not escaped.
enum gate_verdict gate_judge(const struct gate *gate, struct text *reason);

void gate_release(struct gate *gate);
