#include "base/output_name.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum {
	/// As in the kernel.
	MOST_LINKS = 40,
	/// Of two runs that claim at the same instant both step back, so even the impatient try again.
	LEAST_TRIES = 8,
	MOST_PAUSE_US = 2000,
};

static int open_folder_of(const char *path, int flags)
{
	size_t length = file_folder_length(path);
	AUTO_FREE char *folder = length ? strndup(path, length) : strdup(".");
	return folder ? open(folder, flags | O_DIRECTORY | O_CLOEXEC) : -1;
}

bool name_is_planted(const char *path, const struct stat *status)
{
	AUTO_CLOSE int fd = open_folder_of(path, O_PATH);
	struct stat folder;
	if (fd < 0 || fstat(fd, &folder))
		return errno != ENOENT;
	bool is_shared =
		folder.st_mode & S_ISVTX && folder.st_mode & (S_IWOTH | (S_ISLNK(status->st_mode) ? 0 : S_IWGRP));
	return is_shared && status->st_uid != geteuid() && status->st_uid != folder.st_uid;
}

/// LINK is the link itself, open, so that the one that is judged is the one that is read.
static struct stint_error *follow_link(int link, const struct stat *status, struct text *name)
{
	const char *path = text_string(name);
	if (name_is_planted(path, status))
		return error_new(STINT_ERROR_DENIED,
				 "%s is another user's link in a shared folder, and is not followed", path);
	// The kernel has more reasons to refuse, such as a mount with nosymfollow.
	char target[PATH_MAX];
	bool refused = stat(path, &(struct stat){ 0 }) && errno != ENOENT;
	ssize_t length = refused ? -1 : readlinkat(link, "", target, sizeof(target));
	if (length <= 0)
		return error_system(errno, "cannot follow the link %s", path);
	name->count = *target == '/' ? 0 : file_folder_length(path);
	text_bytes(name, target, length);
	return NULL;
}

struct stint_error *name_follow_links(const char *path, struct text *end, bool *is_descriptor)
{
	*is_descriptor = false;
	text_put(end, path);
	for (unsigned links = 0; links <= MOST_LINKS; links++) {
		TRY_ALLOC(!end->failed);
		while (end->count > 1 && end->items[end->count - 1] == '/')
			end->count--;
		AUTO_CLOSE int fd = open(text_string(end), O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat status;
		if (fd < 0 || fstat(fd, &status))
			return errno == ENOENT ? NULL : error_system(errno, "cannot create %s", path);
		struct statfs system;
		*is_descriptor = S_ISLNK(status.st_mode) && !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
		if (!S_ISLNK(status.st_mode) || *is_descriptor)
			return NULL;
		TRY(follow_link(fd, &status, end));
	}
	return error_system(ELOOP, "cannot create %s", path);
}

/// A claim is a lock on the byte of the folder that the name hashes to, so it needs no file and ends with its process.
/// A folder takes only shared locks: the claim holds if no other run has one too.
static bool try_claim(int folder, const char *name)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = (off_t)(hash_bytes(name, strlen(name)) >> 2), .l_len = 1 };
	struct flock other = lock;
	other.l_type = F_WRLCK;
	if (fcntl(folder, F_OFD_SETLK, &lock) || fcntl(folder, F_OFD_GETLK, &other) || other.l_type == F_UNLCK)
		return true;
	lock.l_type = F_UNLCK;
	fcntl(folder, F_OFD_SETLK, &lock);
	return false;
}

bool name_claim(const char *path, unsigned patience_ms, int *claim)
{
	*claim = -1;
	AUTO_CLOSE int folder = open_folder_of(path, O_RDONLY);
	uint64_t deadline = monotonic_ns() + patience_ms * NS_PER_MS;
	for (unsigned tries = 1; folder >= 0 && !try_claim(folder, path + file_folder_length(path)); tries++) {
		uint64_t now = monotonic_ns();
		if (tries >= LEAST_TRIES && now >= deadline)
			return false;
		usleep(hash_bytes(&now, sizeof(now)) % MOST_PAUSE_US);
	}
	*claim = take_fd(&folder);
	return true;
}

void name_unclaim(int claim)
{
	if (claim >= 0)
		fcntl(claim, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	auto_close(&claim);
}
