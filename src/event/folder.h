// The small files and folders in which sysfs and tracefs describe events. Results live in the arena.
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct folder_names {
	const char **items;
	size_t count;
};

/// The names that do not start with a dot, in the folder's own order. A folder that is not there has none.
MUST_USE struct stint_error *folder_list(struct arena *arena, const char *path, struct folder_names *names);

/// So that uncore_imc_2 comes before uncore_imc_10.
void folder_sort(struct folder_names *names);

/// The contents of a file without the white space around them, or NULL if the file is not there.
MUST_USE PRINTF_LIKE(3, 4) struct stint_error *folder_read(struct arena *arena, const char **contents,
							   const char *path_format, ...);
