#include "cli/result_file.h"

#include "base/file.h"
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>

#define OTHER_NAME "Choose another name with -o."

static bool is_standard(const char *path)
{
	return !path || !strcmp(path, "-");
}

struct stint_error *result_spares_input(const char *path, const char *input)
{
	struct stat a, b;
	if (is_standard(path) || !input || stat(path, &a) ||
	    (is_standard(input) ? fstat(STDIN_FILENO, &b) : stat(input, &b)) || !S_ISREG(a.st_mode) ||
	    a.st_dev != b.st_dev || a.st_ino != b.st_ino)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s is an input", path), OTHER_NAME);
}

static bool is_recording(const char *path)
{
	AUTO_CLOSE int fd = -1;
	struct stint_error *error = file_open_regular(path, NULL, &fd);
	if (error) {
		stint_error_free(error);
		return false;
	}
	char magic[9] = "";
	return read(fd, magic, sizeof(magic) - 1) > 0 && (!strcmp(magic, "PERFILE2") || !strcmp(magic, "2ELIFREP"));
}

struct stint_error *result_open(const char *path, struct whole_file *file)
{
	if (is_standard(path)) {
		stdout_begin(&(struct output_flags){ .no_pager = true });
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		return file->fd < 0 ? error_system(errno, "cannot write to standard output") : NULL;
	}
	if (is_recording(path))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a recording, which would be lost", path),
				  "Name the recording to read with -i. " OTHER_NAME);
	TRY(whole_file_open(path, file));
	// Unlike a recording, it is made to be passed on, so it gets the usual permissions.
	mode_t mask = umask(0);
	umask(mask);
	struct stat older;
	if (!file->special)
		fchmod(file->fd, stat(path, &older) ? DEFFILEMODE & ~mask : older.st_mode & ACCESSPERMS);
	return NULL;
}

struct stint_error *result_finish(const char *path, struct whole_file *file, struct stint_error *error)
{
	if (is_standard(path))
		return stdout_end(error);
	return error ? error_within(error, "%s", path) : whole_file_publish(file);
}
