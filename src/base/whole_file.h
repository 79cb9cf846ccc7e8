// A file that appears whole or not at all. While it grows it has no name, so not even a kill leaves a trace.
#pragma once

#include "base/text.h"

struct whole_file {
	int fd;
	/// For messages too.
	char *path;
	/// Standard output, a FIFO or a device, which is written in place.
	bool special;
	/// Its name for now, if it has one.
	struct text draft;
};

#define NO_WHOLE_FILE ((struct whole_file){ .fd = -1 })

/// Begins one that is to replace PATH itself, even if that is a link. Only its owner can read it.
MUST_USE struct stint_error *whole_file_create(const char *path, struct whole_file *file);

/// Puts it in the place of whatever had its name.
MUST_USE struct stint_error *whole_file_publish(struct whole_file *file);
void whole_file_release(struct whole_file *file);
