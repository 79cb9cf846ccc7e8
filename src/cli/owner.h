// A recording names the files that stint goes on to read, so one that another user may have planted needs -f.
#pragma once

#include "perfdata/ownership.h"

#define FORCE_HELP "Read a recording that another user owns"

/// Fails unless the recording belongs to this user or to root, is standard input, or FORCE is set. This early look
/// spares us opening another's FIFO. The name may change hands after it, so check_opened_owner() has the last word.
MUST_USE struct stint_error *check_owner(const char *path, bool force);
