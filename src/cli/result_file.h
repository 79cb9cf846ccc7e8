// Where a command puts a file that it makes from a recording: what -o names, or standard output.
#pragma once

#include "base/whole_file.h"

/// NULL and "-" are standard output. A recording is never written over.
MUST_USE struct stint_error *result_open(const char *path, struct whole_file *file);

/// Takes the result of writing, and returns it with the file's name. Only a whole result replaces an older one.
MUST_USE struct stint_error *result_finish(const char *path, struct whole_file *file, struct stint_error *error);
