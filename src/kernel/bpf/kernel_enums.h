// The names in the running kernel's enums, from its BTF, which is read at the first question.
#pragma once

#include "base/set.h"

/// A zeroed one is ready.
struct kernel_enums {
	struct btf *btf;
	bool has_looked;
	/// Each name's type in the BTF, or less than 0, by the address of the name.
	SET(struct known_enum {
		const char *key;
		int type;
	}) known;
};

/// NAME ends at a space, a newline or a NUL, and must stay where it is. NULL if the enum or the value is unknown.
const char *kernel_enum_value_name(struct kernel_enums *enums, const char *name, uint32_t value);

void kernel_enums_release(struct kernel_enums *enums);
