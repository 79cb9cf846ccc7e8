#include "base/whole_file.h"

#include "base/descriptor_path.h"
#include "base/file.h"
#include "base/part.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

struct held_signals hold_signals(void)
{
	struct held_signals held;
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &held.before);
	return held;
}

void held_signals_release(struct held_signals *held)
{
	pthread_sigmask(SIG_SETMASK, &held->before, NULL);
}

static struct stint_error *cannot_create(const struct whole_file *file)
{
	return error_system(errno, "cannot create %s", file->path);
}

void text_draft_pattern(struct text *out, const char *path)
{
	text_format(out, "%.*s.stint-XXXXXX", (int)file_folder_length(path), path);
}

/// Takes a free name beside the file's own, and gives a descriptor of the empty file there, or -1.
static int make_draft(struct whole_file *file)
{
	text_draft_pattern(&file->draft, file->path);
	int fd = file->draft.failed ? -1 : mkostemp((char *)text_string(&file->draft), O_CLOEXEC);
	if (fd < 0)
		file->draft.count = 0;
	return fd;
}

void whole_file_unstage(struct whole_file *file)
{
	if (file->draft.count)
		unlink(file->draft.items);
	file->draft.count = 0;
}

struct stint_error *whole_file_create(const char *path, mode_t mode, struct whole_file *file)
{
	AUTO_FREE char *copy = strdup(path);
	TRY_ALLOC(copy && (file->path = strdup(path)));
	file->fd = open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return NULL;
	// Not every file system can make a file without a name, but each can take one's name away.
	SCOPED(held_signals) held = hold_signals();
	AUTO_CLOSE int reserved = make_draft(file);
	// Only open() applies the umask.
	if (reserved >= 0 && !unlink(file->draft.items))
		file->fd = open(file->draft.items, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	struct stint_error *error = file->fd < 0 ? cannot_create(file) : NULL;
	whole_file_unstage(file);
	return error;
}

/// A file that has lost a name cannot get another, and nor can any without /proc. Its copy takes its descriptor.
static struct stint_error *stage_copy(struct whole_file *file)
{
	AUTO_CLOSE int copy = make_draft(file);
	struct stat status;
	if (copy < 0 || fstat(file->fd, &status))
		return cannot_create(file);
	TRY(file_part_copy(&(struct file_part){ file->fd, 0, status.st_size }, file->path, copy, file->path));
	// A file system that refuses these has no owners or modes.
	(void)!fchown(copy, status.st_uid, status.st_gid);
	fchmod(copy, status.st_mode & ACCESSPERMS);
	// Only now does a network's file system tell of a full disk.
	return fsync(copy) || dup3(copy, file->fd, O_CLOEXEC) < 0 ? cannot_create(file) : NULL;
}

struct stint_error *whole_file_stage(struct whole_file *file)
{
	if (file->draft.count)
		return NULL;
	// A link cannot replace a file, and a rename needs a name.
	AUTO_CLOSE int empty = make_draft(file);
	if (empty < 0 || unlink(file->draft.items))
		return cannot_create(file);
	if (!linkat(AT_FDCWD, descriptor_path(file->fd).text, AT_FDCWD, file->draft.items, AT_SYMLINK_FOLLOW))
		return NULL;
	file->draft.count = 0;
	struct stint_error *error = stage_copy(file);
	if (error)
		whole_file_unstage(file);
	return error;
}

struct stint_error *whole_file_publish(struct whole_file *file)
{
	SCOPED(held_signals) held = hold_signals();
	TRY(whole_file_stage(file));
	struct stint_error *error = rename(file->draft.items, file->path) ? cannot_create(file) : NULL;
	if (error)
		whole_file_unstage(file);
	file->draft.count = 0;
	return error;
}

void whole_file_release(struct whole_file *file)
{
	whole_file_unstage(file);
	text_release(&file->draft);
	auto_close(&file->fd);
	free(file->path);
}
