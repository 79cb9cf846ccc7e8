#include "cli/result_file.h"

#include "cli/output.h"
#include "perfdata/recognise.h"
#include "rewrite/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static bool is_standard(const char *path)
{
	return !path || !strcmp(path, "-");
}

struct stint_error *result_begin(struct output_request request, struct destination *result)
{
	if (is_standard(request.path)) {
		stdout_begin(&(struct output_flags){ .no_pager = true });
		request.path = "-";
	}
	return destination_open(&request, result);
}

struct stint_error *result_end(struct destination *result, struct stint_error *error)
{
	if (is_standard(result->request.path))
		return stdout_end(error);
	return error ? error_within(error, "%s", result->request.path) : destination_publish(result);
}

struct stint_error *result_open(const char *path, struct whole_file *file)
{
	if (is_standard(path)) {
		stdout_begin(&(struct output_flags){ .no_pager = true });
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		return file->fd < 0 ? error_system(errno, "cannot write to standard output") : NULL;
	}
	if (file_is_recording(path))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s is a recording, which would be lost", path),
				  "Name the recording to read with -i, and write to another file.");
	TRY(output_file_open(path, file));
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
