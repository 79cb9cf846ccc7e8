// Keeps a command from harming what it reads. "-" is standard input or standard output.
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/// Fails if writing OUTPUT would change INPUT: if it is that file by any name, or lies in that directory.
MUST_USE struct stint_error *require_distinct(const char *input, const char *output);

/// The same for an input that has been looked at. NAME is for the error.
MUST_USE struct stint_error *require_distinct_file(const struct stat *input, const char *name, const char *output);

/// For an output that is a recording, and so moves what is there now, a directory too, to OUTPUT.old.
MUST_USE struct stint_error *require_distinct_recording(const char *input, const char *output);
