// The names that a runtime gives its generated code in perf-PID.map: "START SIZE NAME" a line, in hexadecimal.
#pragma once

#include "base/part.h"
#include "binary/symbols.h"

#include <stdatomic.h>

/// Fills an empty table and seals it. Where lines overlap, the later one wins. Lines of another form are counted.
MUST_USE struct stint_error *jit_map_read(const struct file_part *part, const char *path, const atomic_bool *cancelled,
					  struct symbols *symbols, size_t *bad_lines);
