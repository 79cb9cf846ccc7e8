// C++ and Rust names as their authors wrote them.
#pragma once

#include "base/text.h"
#include "binary/binary.h"

enum {
	/// Past either limit a name stays mangled. The first bounds the stack, and the second the time.
	MOST_MANGLED_BYTES = 8 << 10,
	MOST_DEMANGLED_BYTES = 64 << 10,
};

static inline bool looks_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/// Replaces the contents of OUT. False if NAME is to be shown as it is.
MUST_USE bool demangle(const char *name, enum name_style style, struct text *out);
