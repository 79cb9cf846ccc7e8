// A stretch of an open file that is read as a file of its own: a whole file, or a member of an archive.
#pragma once

#include "base/error.h"

/// It owns its descriptor. Start with NO_PART.
struct file_part {
	int fd;
	uint64_t offset, size;
};

#define NO_PART ((struct file_part){ .fd = -1 })

/// The whole of a regular file.
MUST_USE struct stint_error *file_part_open(const char *path, struct file_part *part);
void file_part_release(struct file_part *part);

/// Reads SIZE bytes at OFFSET, or fewer where the part ends. NAME is for the error.
MUST_USE struct stint_error *file_part_read(const struct file_part *part, uint64_t offset, void *bytes, size_t size,
					    const char *name, size_t *got);

/// Writes all of the part to FD. Fails if its file has become shorter.
MUST_USE struct stint_error *file_part_copy(const struct file_part *part, const char *name, int fd,
					    const char *fd_name);
