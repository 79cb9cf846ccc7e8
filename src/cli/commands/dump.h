// -D, for the commands that print nothing else with it.
#pragma once

#include "cli/flags/input_flags.h"
#include "cli/output.h"

#define DUMP_HELP "Print every record and its bytes instead"

/// Give its result to stdout_end().
MUST_USE struct stint_error *dump_recording(const struct input_flags *input, const struct output_flags *output);
/// Likewise for these, one after the other.
MUST_USE struct stint_error *dump_recordings(const struct input_flags *input, const struct output_flags *output,
					     char *const *paths, size_t count);
