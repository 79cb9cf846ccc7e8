#include "perfdata/destination.h"

#include "base/open_folder.h"
#include "base/text.h"
#include "base/words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static bool is_part_name(const char *name)
{
	uint64_t number;
	return !strcmp(name, "data") || (starts_with(name, "data.") && string_to_u64(name + strlen("data."), &number));
}

/// Whether a directory holds only the files of a recording. REMOVE unlinks those.
static bool visit_parts(const char *path, bool remove)
{
	AUTO_CLOSE_FOLDER DIR *folder = opendir(path);
	if (!folder)
		return false;
	bool only_parts = true;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!is_part_name(entry->d_name))
			only_parts &= !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
		else if (remove)
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
	return only_parts;
}

static struct stint_error *cannot_create(const char *path)
{
	return error_cure(error_system(errno, "cannot create %s", path), "Choose another place with -o.");
}

/// What would stop the renaming is found now, before a command has run in vain.
static struct stint_error *require_replaceable(const char *path)
{
	struct statx status;
	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status))
		return errno == ENAMETOOLONG ? cannot_create(path) : NULL;
	// Neither call can remove this kind of file, but the kernel first checks the right to, as in a sticky folder.
	bool directory = S_ISDIR(status.stx_mode);
	bool denied = (directory ? unlink(path) : rmdir(path)) && errno == EPERM;
	if (denied || status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return error_cure(error_new(STINT_ERROR_DENIED, "cannot replace %s: it is %s", path,
					    denied ? "another user's, or protected" : "a mount point"),
				  "Choose another name with -o.");
	if (!directory || visit_parts(path, false))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s is a directory that holds more than a recording", path),
			  "Move it away, or choose another name with -o.");
}

static void remove_recording(const char *path)
{
	if (unlink(path) && errno == EISDIR && visit_parts(path, false)) {
		visit_parts(path, true);
		rmdir(path);
	}
}

static struct stint_error *create_in(const char *folder, const char *name, int *fd)
{
	SCOPED(text) path = { 0 };
	text_format(&path, "%s/%s", folder, name);
	TRY_ALLOC(!path.failed);
	*fd = open(text_string(&path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return *fd < 0 ? cannot_create(text_string(&path)) : NULL;
}

static struct stint_error *open_draft(struct destination *destination)
{
	SCOPED(text) name = { 0 };
	text_format(&name, "%s.old", destination->path);
	TRY(require_replaceable(destination->path));
	if (!access(destination->path, F_OK))
		TRY(require_replaceable(text_string(&name)));
	name.count = 0;
	const char *slash = strrchr(destination->path, '/');
	text_format(&name, "%.*s.stint-XXXXXX", slash ? (int)(slash + 1 - destination->path) : 0, destination->path);
	AUTO_FREE char *draft = strdup(text_string(&name));
	TRY_ALLOC(draft && !name.failed);
	if (destination->directory ? !mkdtemp(draft) : (destination->fd = mkostemp(draft, O_CLOEXEC)) < 0)
		return cannot_create(destination->path);
	destination->draft = TAKE(draft);
	return destination->directory ? create_in(destination->draft, "data", &destination->fd) : NULL;
}

/// Where a link leads whose target does not exist yet, or NULL.
static char *end_of_link(const char *path)
{
	char target[PATH_MAX], *joined;
	int length = (int)readlink(path, target, sizeof(target));
	if (length <= 0)
		return NULL;
	const char *slash = *target == '/' ? NULL : strrchr(path, '/');
	return asprintf(&joined, "%.*s%.*s", slash ? (int)(slash + 1 - path) : 0, path, length, target) < 0 ? NULL
													    : joined;
}

struct stint_error *destination_open(const char *path, bool directory, struct destination *destination)
{
	*destination = (struct destination){ .fd = -1, .directory = directory };
	if (!*path)
		return error_new(STINT_ERROR_USAGE, "the name of the output is empty");
	bool standard = !strcmp(path, "-");
	struct stat status;
	bool exists = !standard && !stat(path, &status);
	bool special = standard || (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
	if (special && directory)
		return error_cure(error_new(STINT_ERROR_USAGE, "a directory cannot be written to %s", path),
				  "Name a place for it with -o.");
	// Replace what a link points to, not the link, which may be /dev/stdout.
	destination->path = special ? NULL : exists ? realpath(path, NULL) : end_of_link(path);
	if (!destination->path)
		TRY_ALLOC(destination->path = strdup(standard ? "standard output" : path));
	for (size_t length = strlen(destination->path); length > 1 && destination->path[length - 1] == '/';)
		destination->path[--length] = '\0';

	destination->special = special;
	destination->borrowed = exists && !directory && S_ISREG(status.st_mode) && !status.st_size;
	if (!special && !destination->borrowed)
		return open_draft(destination);
	destination->fd =
		standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (destination->fd < 0)
		return cannot_create(destination->path);
	destination->stream = standard || lseek(destination->fd, 0, SEEK_CUR) < 0;
	return NULL;
}

struct stint_error *destination_publish(struct destination *destination)
{
	struct stat status;
	if (destination->draft && !lstat(destination->path, &status)) {
		SCOPED(text) old = { 0 };
		text_format(&old, "%s.old", destination->path);
		TRY_ALLOC(!old.failed);
		remove_recording(text_string(&old));
		if (rename(destination->path, text_string(&old)))
			return error_system(errno, "cannot rename %s to %s", destination->path, text_string(&old));
	}
	if (destination->draft && rename(destination->draft, destination->path))
		return cannot_create(destination->path);
	free(TAKE(destination->draft));
	destination->published = true;
	return NULL;
}

struct stint_error *destination_add_part(const struct destination *destination, size_t number, int *fd)
{
	char name[32];
	snprintf(name, sizeof(name), "data.%zu", number);
	return create_in(destination->draft ? destination->draft : destination->path, name, fd);
}

void destination_release(struct destination *destination)
{
	if (destination->draft)
		remove_recording(destination->draft);
	if (destination->borrowed && !destination->published && ftruncate(destination->fd, 0))
		destination->borrowed = false;
	auto_close(&destination->fd);
	free(destination->draft);
	free(destination->path);
}
