// `diff --fail-above`: what the gate reads beyond the table's profiles, and its verdict.
#pragma once

#include "cli/flags/input_flags.h"
#include "profile/compare/gate.h"

/// Reads the recording that was added last once more, in the view that has each thread's whole life.
MUST_USE struct stint_error *gate_read_elapsed(struct gate *gate, const struct recording *recording,
					       const struct input_flags *input, struct sample_flags *samples);

/// As gate_judge(), but it fails rather than pass a TABLE that has nothing left to judge.
MUST_USE struct stint_error *gate_decide(const struct gate *gate, const struct comparison *table,
					 enum gate_verdict *verdict, struct text *reason);
