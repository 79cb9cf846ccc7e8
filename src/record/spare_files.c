#include "record/spare_files.h"

#include "base/file.h"
#include "base/words.h"
#include "binary/find/cache.h"
#include "binary/find/paths.h"
#include "kernel/settings.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

enum {
	MOST_SYSTEM_FILES = 256,
	MOST_OTHER_FILES = 1024,
	MOST_BYTES_OF_ONE = 64 << 20,
	MOST_BYTES_OF_ALL = 256 << 20,
	MEMORY_PER_COPIED_BYTE = 32,
	SLICE_BYTES = 1 << 20,
};

void spare_files_init(struct spare_files *spares, const char *cache)
{
	struct stat root = { 0 }, temporary = { 0 };
	struct rlimit limit = { 0 };
	stat("/", &root);
	stat("/tmp", &temporary);
	getrlimit(RLIMIT_NOFILE, &limit);
	*spares = (struct spare_files){
		cache, { root.st_dev, temporary.st_dev }, (int)MIN(limit.rlim_cur / 2, INT_MAX), .copy_fd = -1
	};
}

static bool may_stay_open(const struct spare_files *spares, const struct stat *status)
{
	return status->st_dev == spares->lasting_devices[0] || status->st_dev == spares->lasting_devices[1];
}

/// A cgroup that has no limit says "max".
static uint64_t within_limit(uint64_t bytes, const char *limit)
{
	return MIN(bytes, strtoull(limit ?: "", NULL, 10) ?: UINT64_MAX);
}

/// What the machine has, or the tightest of our cgroups allows.
static uint64_t usable_memory(void)
{
	SCOPED(text) groups = { 0 };
	SCOPED(text) limit = { 0 };
	uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	bytes = within_limit(bytes, setting_text(&limit, "/sys/fs/cgroup/memory/memory.limit_in_bytes"));
	char *lines = setting_text(&groups, "/proc/self/cgroup"), *group = lines ? strstr(lines, "0::/") : NULL;
	for (char *end = group ? strchrnul(group, '\n') : NULL; end; end = strrchr(group, '/')) {
		*end = '\0';
		bytes = within_limit(bytes, setting_text(&limit, "/sys/fs/cgroup%s/memory.max", group + strlen("0::")));
	}
	return bytes;
}

static bool is_worth_a_copy(struct spare_files *spares, const struct mapped_file *file, uint64_t size)
{
	char path[PATH_MAX];
	if (!spares->cache || is_packaged(file->key.path) || size > MOST_BYTES_OF_ONE ||
	    cache_find(spares->cache, &file->key.id, "elf", path))
		return false;
	// The copies cannot be paged out without swap, and the command may share our limit.
	spares->most_bytes = spares->most_bytes ?: MIN(usable_memory() / MEMORY_PER_COPIED_BYTE + 1, MOST_BYTES_OF_ALL);
	return spares->copied_bytes + size <= spares->most_bytes;
}

void spare_files_add(struct spare_files *spares, struct mapped_file *file, size_t index, bool is_new)
{
	bool of_system = is_packaged(file->key.path);
	size_t *count = of_system ? &spares->system_files : &spares->other_files;
	AUTO_CLOSE int fd = -1;
	struct stat status;
	if (file->spare_fd < 0 && *count < (of_system ? MOST_SYSTEM_FILES : MOST_OTHER_FILES))
		stint_error_free(file_open_regular(file->key.path, &status, &fd));
	if (fd < 0 || fd >= spares->most_descriptor)
		return;
	if (is_new && is_worth_a_copy(spares, file, status.st_size) && VECTOR_PUSH(&spares->waiting, index))
		spares->copied_bytes += status.st_size;
	else if (!may_stay_open(spares, &status))
		return;
	file->spare_fd = take_fd(&fd);
	++*count;
}

static void end_copy(struct spare_files *spares, struct mapped_file *file, bool is_whole)
{
	struct stat status;
	if (is_whole && mapped_file_has_spare(file)) {
		auto_close(&file->spare_fd);
		file->spare_fd = take_fd(&spares->copy_fd);
		file->spare_is_copy = true;
	} else if (fstat(file->spare_fd, &status) || !may_stay_open(spares, &status)) {
		close(take_fd(&file->spare_fd));
	}
	auto_close(&spares->copy_fd);
	spares->copy_fd = -1;
}

void spare_files_go_on(struct spare_files *spares, struct mapped_file *files)
{
	for (ssize_t left = SLICE_BYTES; left > 0 && spare_files_are_busy(spares);) {
		if (spares->copy_fd < 0) {
			spares->copying = spares->waiting.items[--spares->waiting.count];
			spares->copy_fd = memfd_create("spare", MFD_CLOEXEC);
			spares->done = 0;
		}
		struct mapped_file *file = &files[spares->copying];
		ssize_t step = sendfile(spares->copy_fd, file->spare_fd, &spares->done, left);
		if (step <= 0)
			end_copy(spares, file, !step);
		left -= MAX(step, 0);
	}
}

void spare_files_release(struct spare_files *spares)
{
	auto_close(&spares->copy_fd);
	VECTOR_RELEASE(&spares->waiting);
}
