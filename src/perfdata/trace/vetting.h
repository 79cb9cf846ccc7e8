// Readies a format file for libtraceevent, whose parser crashes on much that is not C, and on some that is. It gets
// only expressions that we have followed, with only the helpers that it knows.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

enum vetting {
	FORMAT_UNUSABLE,
	/// Its `print fmt` was left out.
	FORMAT_FIELDS_ONLY,
	FORMAT_WHOLE,
};

/// Appends what the library may be given, which means the same.
enum vetting vet_format(struct cursor file, struct text *out);
