// The name of an output, before anything is written: where its links lead, and which run may use it.
#pragma once

#include "base/text.h"

#include <sys/stat.h>

/// Whether the file at PATH is another user's in a folder such as /tmp, where anyone could have left it for us. The
/// kernel refuses those under fs.protected_symlinks, _regular and _fifos; this holds whatever they are set to.
bool name_is_planted(const char *path, const struct stat *status);

/// Appends the name at the end of PATH's links, which need not exist. It stops at a link that stands for an open file,
/// as /dev/stdout leads to, and then sets IS_DESCRIPTOR.
MUST_USE struct stint_error *name_follow_links(const char *path, struct text *end, bool *is_descriptor);

/// Claims PATH against every other run, until name_unclaim() or the end of the process. False if another still has it
/// after PATIENCE_MS. CLAIM gets -1 where the folder cannot be locked.
MUST_USE bool name_claim(const char *path, unsigned patience_ms, int *claim);

/// Closing alone would leave the claim with a child that was forked meanwhile. Accepts -1.
void name_unclaim(int claim);
