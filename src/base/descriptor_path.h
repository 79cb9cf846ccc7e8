// A path by which this process reaches a file that it has open, even one that has no name.
#pragma once

#include <stdio.h>

struct descriptor_path {
	char text[32];
};

static inline struct descriptor_path descriptor_path(int fd)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}
