// Where the build-id cache is.
#pragma once

/// $PERF_BUILDID_DIR, or else ~/.debug. NULL if there is no home. It lives as long as the process.
const char *cache_folder(void);
