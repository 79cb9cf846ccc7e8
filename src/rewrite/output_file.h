// The file that a user names for a command's result.
#pragma once

#include "base/whole_file.h"

/// As whole_file_create(), but it follows a link, and writes to a FIFO or a device in place. "-" is standard output.
MUST_USE struct stint_error *output_file_open(const char *path, struct whole_file *file);
