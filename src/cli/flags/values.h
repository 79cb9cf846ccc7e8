// Checks of values that several commands' flags have. The parsers of plain kinds are in base/flag.h.
#pragma once

#include "cli/flags/flags.h"

/// For the value of -t, which may be NULL.
MUST_USE struct stint_error *check_separator(const char *separator);
