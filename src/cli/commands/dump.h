// -D, for the commands that print nothing else with it.
#pragma once

#include "cli/flags/input_flags.h"
#include "cli/output.h"

#define DUMP_HELP "Print every record and its bytes instead"

/// Give its result to stdout_end().
MUST_USE struct stint_error *dump_recording(const struct input_flags *input, const struct output_flags *output);
