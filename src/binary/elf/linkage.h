// What ties a file to the others in its process, which tells whether it can be unloaded.
#pragma once

#include "binary/binary.h"

/// That of a file which was not found is zeroed.
struct linkage {
	bool is_program, calls_dlclose;
	/// What others ask for it by, or NULL.
	const char *name;
	/// The libraries that it asks for.
	const char **needs;
	size_t need_count;
};

/// It lives as long as the store. For one thread at a time.
MUST_USE struct stint_error *binary_linkage(struct binary *binary, const struct linkage **out);
