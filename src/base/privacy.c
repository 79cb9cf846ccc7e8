#include "base/privacy.h"

#include "base/words.h"

/// The classes of a file of GROUP whose members all have a right, given as one of S_IRWXO, to the file of STATUS.
static mode_t classes_with(mode_t right, const struct stat *status, gid_t group)
{
	bool members = status->st_mode & right << 3, others = status->st_mode & right;
	if (status->st_gid != group)
		members = others = members && others;
	return S_IRWXU | (members ? S_IRWXG : 0) | (others ? S_IRWXO : 0);
}

static bool lies_in(const char *path, const char *folder)
{
	return starts_with(path, folder) && strchr("/", path[strlen(folder)]);
}

mode_t privacy_allowed_mode(const char *source, const char *folder, gid_t group)
{
	AUTO_FREE char *path = strcmp(source, "-") != 0 ? realpath(source, NULL) : NULL;
	AUTO_FREE char *beside = realpath(folder, NULL);
	struct stat status;
	if (!path || stat(path, &status) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return S_IRWXU;
	mode_t allowed = classes_with(S_IROTH, &status, group);
	for (char *slash; (slash = strrchr(path, '/')) > path;) {
		*slash = '\0';
		if (beside && lies_in(beside, path))
			break;
		allowed &= stat(path, &status) ? S_IRWXU : classes_with(S_IXOTH, &status, group);
	}
	return allowed;
}
