// A recording names the files that stint goes on to read, so one that another user may have planted needs -f.
#pragma once

#include "base/error.h"

#define FORCE_HELP "Read a recording that another user owns"

/// Fails unless the recording belongs to this user or to root, is standard input, or FORCE is set.
MUST_USE struct stint_error *check_owner(const char *path, bool force);
