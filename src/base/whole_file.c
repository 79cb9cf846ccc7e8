#include "base/whole_file.h"

#include "base/descriptor_path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

static struct stint_error *cannot_create(const struct whole_file *file)
{
	return error_system(errno, "cannot create %s", file->path);
}

/// Takes a free name beside the file's own, and gives a descriptor of the empty file there, or -1.
static int make_draft(struct whole_file *file)
{
	text_format(&file->draft, "%s.XXXXXX", file->path);
	int fd = file->draft.failed ? -1 : mkostemp((char *)text_string(&file->draft), O_CLOEXEC);
	if (fd < 0)
		file->draft.count = 0;
	return fd;
}

struct stint_error *whole_file_create(const char *path, struct whole_file *file)
{
	AUTO_FREE char *copy = strdup(path);
	TRY_ALLOC(copy && (file->path = strdup(path)));
	file->fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	// Not every file system has files without names, and only /proc can give such a file one.
	if (file->fd >= 0 && access(descriptor_path(file->fd).text, F_OK))
		close(take_fd(&file->fd));
	if (file->fd < 0)
		file->fd = make_draft(file);
	return file->fd < 0 ? cannot_create(file) : NULL;
}

struct stint_error *whole_file_publish(struct whole_file *file)
{
	if (file->special)
		return NULL;
	if (!file->draft.count) {
		// A link cannot replace a file, and a rename needs a name.
		AUTO_CLOSE int empty = make_draft(file);
		if (empty < 0 || unlink(file->draft.items) ||
		    linkat(AT_FDCWD, descriptor_path(file->fd).text, AT_FDCWD, file->draft.items, AT_SYMLINK_FOLLOW))
			return cannot_create(file);
	}
	if (close(take_fd(&file->fd)) || rename(file->draft.items, file->path))
		return cannot_create(file);
	file->draft.count = 0;
	return NULL;
}

void whole_file_release(struct whole_file *file)
{
	if (file->draft.count)
		unlink(file->draft.items);
	text_release(&file->draft);
	auto_close(&file->fd);
	free(file->path);
}
