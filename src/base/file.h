// Reading and writing whole files and ranges, with errors that name the file.
#pragma once

#include "base/text.h"

#include <sys/stat.h>

/// Opens a path that came from outside, for reading. Anything but a regular file is refused without being opened,
/// since opening a FIFO blocks and opening a device can act. STATUS may be NULL.
MUST_USE struct stint_error *file_open_regular(const char *path, struct stat *status, int *fd);

/// An empty file without a name. PURPOSE is for the error.
MUST_USE struct stint_error *file_open_temporary(const char *purpose, int *fd);

/// Appends a whole regular file, such as one in /proc, to CONTENTS. Refuses one of more than LIMIT bytes.
MUST_USE struct stint_error *file_read_all(const char *path, size_t limit, struct text *contents);

/// Reads SIZE bytes at OFFSET, or fewer where the file ends. NAME is for the error.
MUST_USE struct stint_error *file_read_at(int fd, uint64_t offset, void *bytes, size_t size, const char *name,
					  size_t *got);

MUST_USE struct stint_error *file_write(int fd, const void *bytes, size_t size, const char *name);
MUST_USE struct stint_error *file_write_at(int fd, uint64_t offset, const void *bytes, size_t size, const char *name);

/// Whether the user has asked the program to stop.
typedef bool stop_check(void);

/// As file_write(), for a program that has blocked its signals. Once it has been asked to stop, a pipe, a socket or a
/// terminal that takes nothing for two seconds is an error. ASKED_TO_STOP may be NULL.
MUST_USE struct stint_error *file_write_or_stop(int fd, const void *bytes, size_t size, const char *name,
						stop_check *asked_to_stop);

/// How much of PATH names its folder, with the last slash.
static inline size_t file_folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 - path : 0;
}

/// When a file was made, in nanoseconds since 1970, or 0 if that is not known. An empty PATH means FD itself.
uint64_t file_birth_ns(int fd, const char *path);

/// Asks for a larger pipe, so that its two ends wait less for each other. It is only a wish, and FD may be no pipe.
void file_enlarge_pipe(int fd);
