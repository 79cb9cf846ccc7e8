// What the parts of the cache share: cache.c adds and finds, cache_upkeep.c lists and removes, cache_limit.c trims.
#pragma once

#include "binary/find/cache.h"

#include <sys/stat.h>

MUST_USE PRINTF_LIKE(2, 3) struct stint_error *cache_path(char path[PATH_MAX], const char *format, ...);
MUST_USE struct stint_error *cache_link_path(const char *cache, const struct build_id *id, char path[PATH_MAX]);

/// Of the folders that it makes, the cache's own is private.
MUST_USE struct stint_error *cache_make_parents(const char *cache, char *path);

/// NAME/ID, if the link is one of a cache's, which never leads outside it.
bool cache_read_link(const char *link, char place[PATH_MAX]);

bool folder_is_open_to_others(const char *folder, struct stat *status);

/// Only folders are closed, since a file may be a hard link to the user's own binary. False if it stays open.
bool folder_close_to_others(const char *folder);

/// What is reached through a process, as a container's files are, has no path to judge by.
bool cache_source_is_public(const char *source);
