#include "rewrite/spool.h"

#include "base/file.h"
#include "perfdata/ownership.h"

#include <errno.h>
#include <fcntl.h>

enum {
	STEP = 64 << 10
};

static struct stint_error *copy_pipe(struct spool *spool, const char *path, bool any_owner)
{
	bool standard = !strcmp(path, "-");
	const char *name = standard ? "standard input" : path;
	AUTO_CLOSE int from =
		standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;
	if (from < 0 || fstat(from, &status))
		return error_system(errno, "cannot open %s", name);
	if (!standard && !any_owner)
		TRY(refuse_stranger(stranger_who_owns(&status), name));
	if (isatty(from))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a terminal", name), "Name a recording with -i.");
	TRY(file_open_temporary(name, &spool->fd));
	char bytes[STEP];
	for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(from, bytes, sizeof(bytes))));) {
		if (got < 0)
			return error_system(errno, "cannot read %s", name);
		TRY(file_write(spool->fd, bytes, got, "a temporary file"));
	}
	// The copy's date says nothing of when the recording was made.
	futimens(spool->fd, (struct timespec[2]){ 0 });
	return NULL;
}

struct stint_error *spool_input(struct spool *spool, const char **path, bool any_owner)
{
	struct stat status;
	bool standard = !strcmp(*path, "-"), exists = !(standard ? fstat(STDIN_FILENO, &status) : stat(*path, &status));
	if (standard && exists && S_ISREG(status.st_mode)) {
		*path = "/dev/stdin";
	} else if (standard || (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) {
		TRY(copy_pipe(spool, *path, any_owner));
		spool->path = descriptor_path(spool->fd);
		*path = spool->path.text;
	}
	return NULL;
}

void spool_release(struct spool *spool)
{
	auto_close(&spool->fd);
}
