#include "cli/owner.h"

#include "base/text.h"

struct stint_error *check_owner(const char *path, bool force)
{
	struct stat status;
	// What cannot be read at all gets a better message when it is opened.
	if (force || !strcmp(path, "-") || stat(path, &status) || eaccess(path, R_OK))
		return NULL;
	TRY(refuse_stranger(stranger_who_owns(&status), path));
	if (!S_ISDIR(status.st_mode))
		return NULL;
	SCOPED(text) inner = { 0 };
	text_format(&inner, "%s/data", path);
	return inner.failed ? error_no_memory() : check_owner(text_string(&inner), false);
}
