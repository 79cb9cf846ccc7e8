// Lets a recording be read more than once, which a pipe does not allow.
#pragma once

#include "base/descriptor_path.h"
#include "base/error.h"

/// Start with NO_SPOOL.
struct spool {
	/// Of the copy, or -1 if none was needed.
	int fd;
	struct descriptor_path path;
};

#define NO_SPOOL ((struct spool){ .fd = -1 })

/// Copies a pipe to a temporary file. PATH, which is "-" for standard input, becomes one that can be opened again and
/// again while the spool lasts. Another user's FIFO needs ANY_OWNER.
MUST_USE struct stint_error *spool_input(struct spool *spool, const char **path, bool any_owner);
void spool_release(struct spool *spool);
