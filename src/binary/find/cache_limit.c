#include "binary/find/cache_limit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/open_folder.h"
#include "base/words.h"
#include "binary/find/cache_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define USED "/" CACHE_KEPT_FOLDER "/used"
#define DROPPED "/" CACHE_KEPT_FOLDER "/dropped"

struct fingerprint {
	uint64_t inode, size, modified_ns;
	/// perf links a binary into the cache, so the file alone may be the same after a purge.
	uint64_t folder_born_ns;
};

/// False if there is no such regular file.
static bool take_fingerprint(const char *path, struct fingerprint *print)
{
	struct stat status;
	char folder[PATH_MAX];
	if (lstat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	snprintf(folder, sizeof(folder), "%.*s.", (int)file_folder_length(path), path);
	*print = (struct fingerprint){ status.st_ino, status.st_size, nanoseconds(status.st_mtim),
				       file_birth_ns(AT_FDCWD, folder) };
	return true;
}

/// "" if it is too long. Without a PATH it is that of the folder.
static const char *mark_path(const char *cache, const char *folder, const char *path, char mark[PATH_MAX])
{
	const char *name = path ? path + strlen(cache) + strlen("/") : "";
	int length = snprintf(mark, PATH_MAX, "%s%s/%s", cache, folder, name);
	if (length >= PATH_MAX)
		return "";
	for (char *slash = mark + length - strlen(name); (slash = strchr(slash, '/'));)
		*slash = '+';
	return mark;
}

/// The clock that the kernel gives files lags that of a hold.
static void set_time_to_now(int fd)
{
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT } };
	clock_gettime(CLOCK_REALTIME, &times[1]);
	futimens(fd, times);
}

static int open_mark(const char *mark, int flags)
{
	return open(mark, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

static void make_folder_of_marks(const char *cache)
{
	char marks[PATH_MAX];
	if (!*mark_path(cache, "/" CACHE_KEPT_FOLDER, NULL, marks))
		return;
	stint_error_free(cache_make_parents(cache, marks));
	mkdir(mark_path(cache, USED, NULL, marks), 0700);
}

void cache_mark(const char *cache, const char *path)
{
	struct fingerprint print;
	char mark[PATH_MAX];
	// An empty file says something by being there.
	if (!take_fingerprint(path, &print) || !print.size)
		return;
	make_folder_of_marks(cache);
	unlink(mark_path(cache, DROPPED, path, mark));
	unlink(mark_path(cache, USED, path, mark));
	AUTO_CLOSE int fd = open_mark(mark_path(cache, USED, path, mark), O_WRONLY | O_CREAT | O_EXCL);
	if (fd >= 0 && write(fd, &print, sizeof(print)) > 0)
		set_time_to_now(fd);
}

void cache_unmark(const char *cache, const char *path)
{
	char mark[PATH_MAX];
	unlink(mark_path(cache, USED, path, mark));
	unlink(mark_path(cache, DROPPED, path, mark));
}

/// Whether the mark that is open as FD is of the file that is at PATH now.
static bool is_mark_of(int fd, const char *path, struct fingerprint *print)
{
	struct fingerprint marked;
	return pread(fd, &marked, sizeof(marked), 0) == sizeof(marked) && take_fingerprint(path, print) &&
	       !memcmp(&marked, print, sizeof(marked));
}

bool cache_mark_use(const char *cache, const char *path)
{
	char mark[PATH_MAX];
	struct stat status;
	AUTO_CLOSE int fd = open_mark(mark_path(cache, USED, path, mark), O_RDONLY);
	// Another user could keep us waiting for the lock.
	if (fd < 0 || fstat(fd, &status) || status.st_uid != geteuid())
		return false;
	flock(fd, LOCK_SH);
	set_time_to_now(fd);
	return is_mark_of(fd, path, &(struct fingerprint){ 0 });
}

time_t cache_dropped_at(const char *cache, const char *path)
{
	char mark[PATH_MAX];
	struct stat status;
	return lstat(mark_path(cache, DROPPED, path, mark), &status) ? 0 : status.st_mtime;
}

static void lock_times(const char *cache, struct cache_hold *hold)
{
	char marks[PATH_MAX];
	hold->fd = open_mark(mark_path(cache, USED, NULL, marks), O_RDONLY | O_DIRECTORY);
	if (hold->fd >= 0)
		fcntl(hold->fd, F_OFD_SETLK, &(struct flock){ F_RDLCK, SEEK_SET, (off_t)hold->since_ns });
}

struct cache_hold cache_hold(const char *cache)
{
	struct cache_hold hold = { -1, clock_ns(CLOCK_REALTIME) };
	if (cache)
		lock_times(cache, &hold);
	return hold;
}

void cache_hold_make_firm(const char *cache, struct cache_hold *hold)
{
	if (!cache || hold->fd >= 0)
		return;
	make_folder_of_marks(cache);
	lock_times(cache, hold);
}

void cache_hold_release(struct cache_hold *hold)
{
	auto_close(&hold->fd);
}

bool cache_has_grown(const char *cache, const struct cache_hold *hold)
{
	char marks[PATH_MAX];
	struct stat status;
	// The times of folders are coarse.
	return !stat(mark_path(cache, USED, NULL, marks), &status) &&
	       nanoseconds(status.st_mtim) + NS_PER_SECOND >= hold->since_ns;
}

struct marked_file {
	const char *path;
	uint64_t used_ns, size;
};

struct trimming {
	const char *cache;
	const struct cache_hold *own;
	/// The folder of marks.
	int fd;
	VECTOR(struct marked_file) files;
	struct arena paths;
	uint64_t total;
};

static void trimming_release(struct trimming *trimming)
{
	VECTOR_RELEASE(&trimming->files);
	arena_release(&trimming->paths);
}

/// Opens and locks the mark, and fills in the file's use and size. -1 if it is not to be dropped by this user.
static int examine(const struct trimming *trimming, struct marked_file *file)
{
	char path[PATH_MAX];
	struct stat status;
	struct fingerprint print;
	AUTO_CLOSE int fd = open_mark(mark_path(trimming->cache, USED, file->path, path), O_RDONLY);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &status) || status.st_uid != geteuid() ||
	    !status.st_nlink || !is_mark_of(fd, file->path, &print))
		return -1;
	// perf leaves this beside a binary that it has taken up.
	snprintf(path, sizeof(path), "%.*sprobes", (int)file_folder_length(file->path), file->path);
	if (!access(path, F_OK))
		return -1;
	// Some file systems keep whole seconds.
	file->used_ns = nanoseconds(status.st_mtim) + (status.st_mtim.tv_nsec ? 0 : NS_PER_SECOND);
	file->size = print.size;
	return take_fd(&fd);
}

static struct stint_error *list_marked(struct trimming *trimming, DIR *marks)
{
	for (const struct dirent *entry; (entry = readdir(marks));) {
		const char *name = entry->d_name;
		if ((!starts_with(name, ".build-id+") && !starts_with(name, CACHE_KEPT_FOLDER "+")) ||
		    strchr(name + 1, '.'))
			continue;
		char *path = (char *)arena_format(&trimming->paths, "%s/%s", trimming->cache, name);
		TRY_ALLOC(path);
		for (char *plus = path + strlen(trimming->cache); (plus = strchr(plus, '+'));)
			*plus = '/';
		struct marked_file file = { path };
		AUTO_CLOSE int fd = examine(trimming, &file);
		TRY_ALLOC(fd < 0 || VECTOR_PUSH(&trimming->files, file));
		trimming->total += file.size;
	}
	return NULL;
}

static bool is_held(const struct trimming *trimming, uint64_t used_ns)
{
	struct flock holder = { F_WRLCK, SEEK_SET, (off_t)used_ns, 1 };
	return used_ns >= trimming->own->since_ns ||
	       (!fcntl(trimming->fd, F_OFD_GETLK, &holder) && holder.l_type != F_UNLCK);
}

/// And the link that led to it. The folders above stay, since another run may be adding a build of the same path.
static void remove_empty_folder(const char *file)
{
	char link[PATH_MAX];
	snprintf(link, sizeof(link), "%.*s", (int)file_folder_length(file) - 1, file);
	AUTO_FREE char *folder = realpath(link, NULL);
	if (folder && !rmdir(folder))
		unlink(link);
}

/// It is examined again, since another run may have used it since it was listed.
static bool drop(const struct trimming *trimming, struct marked_file file, const struct notes *notes)
{
	char used[PATH_MAX], dropped[PATH_MAX];
	AUTO_CLOSE int fd = examine(trimming, &file);
	AUTO_FREE char *real = realpath(file.path, NULL);
	if (fd < 0 || is_held(trimming, file.used_ns) || unlink(file.path))
		return false;
	note(notes, NOTE_DETAIL, "dropped %s", real ?: file.path);
	remove_empty_folder(file.path);
	set_time_to_now(fd);
	mkdir(mark_path(trimming->cache, DROPPED, NULL, dropped), 0700);
	rename(mark_path(trimming->cache, USED, file.path, used),
	       mark_path(trimming->cache, DROPPED, file.path, dropped));
	return true;
}

static int compare_uses(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct marked_file *)a)->used_ns, ((const struct marked_file *)b)->used_ns);
}

struct stint_error *cache_trim(const char *cache, uint64_t most_bytes, const struct cache_hold *own,
			       const struct notes *notes)
{
	char path[PATH_MAX];
	AUTO_CLOSE_FOLDER DIR *marks = opendir(mark_path(cache, USED, NULL, path));
	if (!marks)
		return errno == ENOENT ? NULL : error_system(errno, "cannot read %s", path);
	SCOPED(trimming) trimming = { cache, own, dirfd(marks) };
	TRY(list_marked(&trimming, marks));
	VECTOR_SORT(&trimming.files, compare_uses, NULL);
	size_t count = 0;
	uint64_t freed = 0;
	FOR_EACH(file, &trimming.files) {
		if (trimming.total - freed > most_bytes && drop(&trimming, *file, notes)) {
			count++;
			freed += file->size;
		}
	}
	if (count)
		note(notes, NOTE_INFO,
		     "dropped the %zu file%s (%.1f MB) that %s had used longest ago. The setting buildid.max-size=0 "
		     "keeps all.",
		     count, plural(count), (double)freed / (1 << 20), cache);
	return NULL;
}
