// Globs joined by !, &, | and parentheses, as --filter, --funcs, --list and --del take them.
#pragma once

#include "base/error.h"

MUST_USE struct stint_error *name_filter_check(const char *filter);

/// FILTER has passed the check. A glob fits if it fits NAME or OTHER_NAME, which may be NULL.
bool name_filter_passes(const char *filter, const char *name, const char *other_name);
