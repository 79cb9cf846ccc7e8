// A folder that is open for listing until its scope ends.
#pragma once

#include <dirent.h>

/// Marks a DIR * from opendir(), which may be NULL.
#define AUTO_CLOSE_FOLDER __attribute__((cleanup(auto_close_folder)))

static inline void auto_close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}
