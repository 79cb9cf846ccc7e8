// What all of a run's searches for binaries share: the build-id cache, and what is known of the symbol servers.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/// $PERF_BUILDID_DIR, or else ~/.debug. NULL if there is no home. It lives as long as the process.
const char *cache_folder(void);

/// For every struct binary_search of a run, so that silent symbol servers are waited for once.
atomic_bool *servers_given_up(void);

/// Whether the folder was given as /dev/null, which is perf's way to have none.
bool cache_is_declined(void);
