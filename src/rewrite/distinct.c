#include "rewrite/distinct.h"

#include "base/text.h"

#include <libgen.h>
#include <sys/stat.h>

static bool look_at(const char *path, int standard_fd, struct stat *status)
{
	return !(strcmp(path, "-") ? stat(path, status) : fstat(standard_fd, status));
}

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;
	return look_at(path, STDOUT_FILENO, &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

struct stint_error *require_distinct(const char *input, const char *output)
{
	struct stat source;
	if (!look_at(input, STDIN_FILENO, &source) || !(S_ISREG(source.st_mode) || S_ISDIR(source.st_mode)))
		return NULL;
	SCOPED(text) old = { 0 };
	text_format(&old, "%s.old", output);
	AUTO_FREE char *output_copy = strdup(output);
	AUTO_FREE char *input_copy = strdup(input);
	TRY_ALLOC(output_copy && input_copy && !old.failed);
	struct stat folder;
	bool displaces = !access(output, F_OK) && is_at(&source, text_string(&old));
	bool holds = !stat(dirname(input_copy), &folder) && is_at(&folder, output);
	if (is_at(&source, output) || displaces || holds || is_at(&source, dirname(output_copy)))
		return error_cure(error_new(STINT_ERROR_USAGE, "writing %s would change the input, %s", output, input),
				  "Give -o another name.");
	return NULL;
}
