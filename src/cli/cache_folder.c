#include "cli/cache_folder.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

const char *cache_folder(void)
{
	static char in_home[PATH_MAX];
	const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (chosen && *chosen)
		return chosen;
	if (!home || !*home || (size_t)snprintf(in_home, sizeof(in_home), "%s/.debug", home) >= sizeof(in_home))
		return NULL;
	return in_home;
}
