#include "rewrite/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define CURE "Choose another place with -o."

static struct stint_error *open_in_place(const char *path, bool standard, struct whole_file *file)
{
	file->special = true;
	TRY_ALLOC(file->path = strdup(standard ? "standard output" : path));
	file->fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (file->fd < 0)
		return error_cure(error_system(errno, "cannot create %s", file->path), CURE);
	if (isatty(file->fd))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a terminal", file->path), "Name a file with -o.");
	return NULL;
}

struct stint_error *output_file_open(const char *path, struct whole_file *file)
{
	bool standard = !strcmp(path, "-");
	struct stat status;
	bool exists = !standard && !stat(path, &status);
	if (standard || (exists && !S_ISREG(status.st_mode)))
		return open_in_place(path, standard, file);
	// Replace what a link points to, not the link, which may be /dev/stdout.
	AUTO_FREE char *target = exists ? realpath(path, NULL) : strdup(path);
	struct stint_error *error =
		target ? whole_file_create(target, 0600, file) : error_system(errno, "cannot create %s", path);
	return error ? error_cure(error, CURE) : NULL;
}
