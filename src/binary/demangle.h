// C++, Rust, OCaml and Java names as their authors wrote them.
#pragma once

#include "base/text.h"
#include "base/words.h"
#include "binary/binary.h"

enum {
	/// Past either limit a name stays mangled. The first bounds the stack, and the second the time.
	MOST_MANGLED_BYTES = 8 << 10,
	MOST_DEMANGLED_BYTES = 64 << 10,
};

static inline bool looks_mangled(const char *name)
{
	if (name[0] == '_')
		return name[1] == 'Z' || name[1] == 'R' || (name[1] == 'G' && starts_with(name, "_GLOBAL_"));
	return name[0] == 'L' ? !!strchr(name, ';') : starts_with(name, "caml");
}

/// Replaces the contents of OUT. False if NAME is to be shown as it is.
MUST_USE bool demangle(const char *name, enum name_style style, struct text *out);
