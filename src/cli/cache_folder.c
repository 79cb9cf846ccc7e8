#include "cli/cache_folder.h"

#include "binary/cache.h"

const char *cache_folder(void)
{
	static char in_home[PATH_MAX];
	return cache_usual_folder(in_home);
}
