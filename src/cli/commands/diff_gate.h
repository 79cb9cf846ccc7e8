// `diff --fail-above`: what the gate reads beyond the table's profiles, and its verdict as a status.
#pragma once

#include "cli/flags/input_flags.h"
#include "profile/compare/gate.h"

/// Reads the recording that was added last once more, in the view that has each thread's whole life.
MUST_USE struct stint_error *gate_read_elapsed(struct gate *gate, const struct recording *recording,
					       const struct input_flags *input, struct sample_flags *samples);

/// TABLE is what was shown.
MUST_USE struct stint_error *gate_conclude(const struct gate *gate, const struct comparison *table,
					   const struct notes *notes, int *status);
