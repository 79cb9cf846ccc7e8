// Where a command puts a file that it makes from a recording: what -o names, or standard output.
#pragma once

#include "perfdata/destination.h"

/// A NULL path is standard output too.
MUST_USE struct stint_error *result_begin(struct output_request request, struct destination *result);

/// Takes the outcome of writing, and returns it with the file's name. Only a whole result replaces an older one.
MUST_USE struct stint_error *result_end(struct destination *result, struct stint_error *error);
