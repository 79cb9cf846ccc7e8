// What every fuzz target shares.
#pragma once

#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/// A descriptor of a file with these bytes, which can be opened at PATH.
static inline int file_with(const uint8_t *bytes, size_t size, char path[32])
{
	int fd = memfd_create("input", 0);
	if (fd < 0 || file_write(fd, bytes, size, "input"))
		abort();
	snprintf(path, 32, "/proc/self/fd/%d", fd);
	return fd;
}
