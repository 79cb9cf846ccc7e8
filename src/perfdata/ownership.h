// A recording names the files that its reader goes on to open, so one that another user may have planted is refused.
#pragma once

#include "perfdata/recording.h"

#include <sys/stat.h>

/// The file's owner, or 0 if that is this user or root.
static inline uid_t stranger_who_owns(const struct stat *status)
{
	return status->st_uid == geteuid() ? 0 : status->st_uid;
}

/// Fails unless STRANGER is 0.
MUST_USE static inline struct stint_error *refuse_stranger(uid_t stranger, const char *path)
{
	if (!stranger)
		return NULL;
	return error_cure(
		error_new(STINT_ERROR_DENIED, "%s is not owned by you or by root, but by user %u", path, stranger),
		"If you trust it, give -f.");
}

/// Judges the very files that were opened.
MUST_USE static inline struct stint_error *check_opened_owner(const struct recording *recording, bool any_owner)
{
	return any_owner ? NULL : refuse_stranger(recording->stranger, recording->path);
}
