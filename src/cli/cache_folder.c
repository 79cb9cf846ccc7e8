#include "cli/cache_folder.h"

#include "binary/find/cache.h"

atomic_bool *servers_given_up(void)
{
	static atomic_bool given_up;
	return &given_up;
}

bool cache_is_declined(void)
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	return chosen && !strcmp(chosen, "/dev/null");
}

const char *cache_folder(void)
{
	static char in_home[PATH_MAX];
	return cache_is_declined() ? NULL : cache_usual_folder(in_home);
}
