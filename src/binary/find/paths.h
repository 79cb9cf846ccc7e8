// Paths that say something of a binary, or lead to one.
#pragma once

#include "base/words.h"

#include <inttypes.h>
#include <stdio.h>

/// Whether it is where only the distribution's packages put files. They replace a file, and never write over it.
static inline bool is_packaged(const char *path)
{
	return (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/")) || starts_with(path, "/lib") ||
	       starts_with(path, "/bin/") || starts_with(path, "/sbin/");
}

struct mapping_path {
	char text[64];
};

/// Leads to the very file that a process has mapped there, in a container and once deleted too. It takes privilege.
static inline struct mapping_path mapping_path(int32_t pid, uint64_t start, uint64_t end)
{
	struct mapping_path path;
	snprintf(path.text, sizeof(path.text), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
	return path;
}
