// The arguments of the running kernel's functions, from its BTF. Where they are follows from the calling convention,
// and so is known only at a function's entry.
#pragma once

#include "probe/fetch.h"

struct kernel_types;

/// With those of a module, unless that is NULL.
MUST_USE struct stint_error *kernel_types_open(const char *module, struct kernel_types **out);
void kernel_types_free(struct kernel_types *types);

/// Adds a function's parameters or, with AT_RETURN, $retval. They are of use while TYPES and the arena live.
MUST_USE struct stint_error *kernel_types_variables(struct kernel_types *types, const char *function, bool at_return,
						    struct arena *arena, struct variables *variables);
