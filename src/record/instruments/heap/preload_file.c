#include "record/instruments/heap/preload_file.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>

static const uint8_t preload[] = {
#if defined(__x86_64__) || defined(__aarch64__)
#include "record/instruments/heap/preload/heap_preload_object.h"
#endif
};

/// LD_PRELOAD is split at spaces and colons, and a file on a noexec mount cannot be loaded.
static bool can_load_from(const char *parent)
{
	struct statvfs mount;
	return parent && *parent == '/' && !strpbrk(parent, " :$") && !statvfs(parent, &mount) &&
	       !(mount.f_flag & ST_NOEXEC);
}

/// Whether no other user can put a folder of theirs in the place of ours.
static bool guards_its_entries(const char *parent)
{
	struct stat status;
	return !stat(parent, &status) && (!status.st_uid || status.st_uid == geteuid()) &&
	       (status.st_mode & S_ISVTX || !(status.st_mode & (S_IWGRP | S_IWOTH)));
}

/// False if another user made it first, or can write to it.
static bool make_own_folder(const char *path)
{
	// A service may start programs as another user.
	if (!mkdir(path, 0755))
		chmod(path, 0755);
	struct stat status;
	return !lstat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool choose_folder(struct text *path)
{
	// The last two are for a container that has none of the usual folders.
	char here[PATH_MAX];
	const char *const parents[] = { getenv("TMPDIR"), "/var/tmp", "/tmp",
					getenv("HOME"),	  "/dev/shm", getcwd(here, sizeof(here)) };
	for (size_t i = 0; i < COUNT_OF(parents); i++) {
		if (!can_load_from(parents[i]) || !guards_its_entries(parents[i]))
			continue;
		path->count = 0;
		text_format(path, "%s/stint-%u", parents[i], geteuid());
		if (make_own_folder(text_string(path)))
			return true;
	}
	return false;
}

static bool is_stored(const char *path)
{
	struct stat status;
	return !stat(path, &status) && status.st_size == sizeof(preload);
}

struct stint_error *store_preload(struct text *path)
{
	const char *cure = "With TMPDIR, name a folder that only you can write to, and from which programs may be run.";
	if (!choose_folder(path))
		return error_cure(error_new(STINT_ERROR_DENIED, "--heap found no safe place for its preload"), "%s",
				  cure);
	text_format(path, "/heap-%016" PRIx64 ".so", hash_bytes(preload, sizeof(preload)));
	if (is_stored(text_string(path)))
		return NULL;
	SCOPED(text) draft = { 0 };
	text_format(&draft, "%s.XXXXXX", text_string(path));
	TRY_ALLOC(!path->failed && !draft.failed);
	AUTO_CLOSE int fd = mkostemp((char *)text_string(&draft), O_CLOEXEC);
	if (fd < 0)
		return error_cure(error_system(errno, "cannot create %s", path->items), "%s", cure);
	struct stint_error *error = file_write(fd, preload, sizeof(preload), path->items);
	// Where another run was first, its file may be mapped already.
	if (!error && (fchmod(fd, 0644) ||
		       (link(draft.items, path->items) && !is_stored(path->items) && rename(draft.items, path->items))))
		error = error_system(errno, "cannot create %s", path->items);
	unlink(draft.items);
	return error;
}
