// Readies a format file for libtraceevent, whose parser crashes on much that is not C, and on some that is. It gets
// only expressions that we have followed, with only the helpers that it knows.
#pragma once

#include "perfdata/trace/format.h"

// Each appends a text for the library, and says whether it may have that.

/// The file with an empty `print fmt`.
bool vet_fields(struct cursor file, struct text *out);

/// All of a file whose fields passed, and are in FORMAT. It is respelled, and means the same.
bool vet_whole_format(struct cursor file, const struct trace_format *format, struct text *out);
