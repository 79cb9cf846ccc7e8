// Where a new recording goes. It grows under a name of its own until it is published, so that a run which fails to
// start leaves the earlier recording, and that one's .old, as they were.
#pragma once

#include "base/error.h"

struct destination {
	/// Of the file, or of `data` in a directory.
	int fd;
	/// Standard output, a FIFO or a device; and one of those that takes only the pipe format.
	bool special, stream;
	bool directory;
	/// An empty file that was there already, and is written in place.
	bool borrowed;
	bool published;
	char *path;
	/// NULL if it is written in place, or has been published.
	char *draft;
};

/// PATH "-" is standard output. After an error too, DESTINATION must be released.
MUST_USE struct stint_error *destination_open(const char *path, bool directory, struct destination *destination);

/// Gives the recording its name. What had that name becomes NAME.old.
MUST_USE struct stint_error *destination_publish(struct destination *destination);

/// Creates data.NUMBER in a directory.
MUST_USE struct stint_error *destination_add_part(const struct destination *destination, size_t number, int *fd);

/// Removes what was never published.
void destination_release(struct destination *destination);
