// The names of the flags and other constants that system calls take, without their prefixes, as perf shows them.
#pragma once

#include "base/text.h"

struct constant_set;

/// NULL if there is none.
const struct constant_set *constant_set_named(const char *name);

/// Appends the names between bars, and then any other bits as a number. False, and nothing, for a 0 with no name.
bool text_constants(struct text *out, const struct constant_set *set, uint64_t value);

/// NULL if it has none. The kernel's own, with which it restarts calls, have names too.
const char *errno_name(unsigned number);
const char *errno_meaning(unsigned number);
