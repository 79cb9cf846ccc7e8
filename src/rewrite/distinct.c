#include "rewrite/distinct.h"

#include "base/text.h"

#include <libgen.h>

static bool look_at(const char *path, int standard_fd, struct stat *status)
{
	return !(strcmp(path, "-") ? stat(path, status) : fstat(standard_fd, status));
}

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;
	return look_at(path, STDOUT_FILENO, &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static struct stint_error *would_change(const char *input, const char *output)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "writing %s would change the input, %s", output, input),
			  "Write to another file.");
}

/// Pipes and devices hold nothing that could be lost.
static bool is_stored(const struct stat *status)
{
	return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode);
}

struct stint_error *require_distinct_file(const struct stat *input, const char *name, const char *output)
{
	AUTO_FREE char *copy = strdup(output);
	TRY_ALLOC(copy);
	bool lies_in = strcmp(output, "-") != 0 && is_at(input, dirname(copy));
	return is_stored(input) && (lies_in || is_at(input, output)) ? would_change(name, output) : NULL;
}

struct stint_error *require_distinct(const char *input, const char *output)
{
	struct stat source;
	return look_at(input, STDIN_FILENO, &source) ? require_distinct_file(&source, input, output) : NULL;
}

struct stint_error *require_distinct_recording(const char *input, const char *output)
{
	struct stat source, folder;
	if (!look_at(input, STDIN_FILENO, &source) || !is_stored(&source))
		return NULL;
	SCOPED(text) old = { 0 };
	text_format(&old, "%s.old", output);
	AUTO_FREE char *copy = strdup(input);
	TRY_ALLOC(copy && !old.failed);
	bool displaces = !access(output, F_OK) && is_at(&source, text_string(&old));
	bool holds = !stat(dirname(copy), &folder) && is_at(&folder, output);
	return displaces || holds ? would_change(input, output) : require_distinct_file(&source, input, output);
}
