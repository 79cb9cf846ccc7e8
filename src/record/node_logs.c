#include "record/node_logs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/open_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
	SWEEP_EVERY_NS = 50 * NS_PER_MS,
	/// A process has opened its first log by then.
	SETTLES_IN_NS = NS_PER_SECOND,
	/// A log that the user asked for is larger from its start.
	MOST_UNASKED_BYTES = 64 << 10,
	HEAD_BYTES = 512,
};

static bool add_folder(struct node_logs *logs, const char *path)
{
	size_t at = 0;
	while (at < logs->folders.count && strcmp(logs->folders.items[at], path) != 0)
		at++;
	if (at < logs->settled) {
		char *known = logs->folders.items[at];
		logs->folders.items[at] = logs->folders.items[--logs->settled];
		logs->folders.items[logs->settled] = known;
	}
	if (at < logs->folders.count)
		return true;
	char *copy = VECTOR_RESERVE(&logs->folders, 1) ? strdup(path) : NULL;
	return copy && VECTOR_PUSH(&logs->folders, copy);
}

bool node_logs_add(struct node_logs *logs, int32_t pid, const struct process_view *view, const char *arguments)
{
	if (strstr(arguments, " --prof") || strstr(arguments, " --log"))
		return true;
	struct logging_process *process = SET_ADD(&logs->processes, view->own_pid);
	if (!process)
		return false;
	process->is_sure = *arguments;
	logs->added_ns = monotonic_ns();
	logs->began_ns = logs->began_ns ?: view->started_ns;
	char link[32], folder[PATH_MAX];
	snprintf(link, sizeof(link), "/proc/%d/cwd", pid);
	bool has_path = !view->contained && realpath(link, folder);
	return add_folder(logs, has_path ? folder : view->contained ? link : ".");
}

/// A program that sets its title hides its --prof, but that log begins with the libraries.
static bool is_profilers_log(int folder, const char *name)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	char head[HEAD_BYTES] = "";
	return fd >= 0 && pread(fd, head, sizeof(head) - 1, 0) > 0 && strstr(head, "\nshared-library");
}

static bool is_unasked_log(const struct node_logs *logs, int folder, const char *name)
{
	if (!starts_with(name, "isolate-0x"))
		return false;
	char *rest;
	strtoull(name + strlen("isolate-"), &rest, 16);
	int32_t pid = *rest == '-' ? (int32_t)strtol(rest + 1, &rest, 10) : 0;
	const struct logging_process *process = SET_FIND(&logs->processes, pid);
	struct stat status;
	return process && !strcmp(rest, "-v8.log") && !fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(status.st_mode) && nanoseconds(status.st_mtim) + NS_PER_SECOND >= logs->began_ns &&
	       (process->is_sure || status.st_size < MOST_UNASKED_BYTES) && !is_profilers_log(folder, name);
}

static void sweep_from(const struct node_logs *logs, size_t first)
{
	for (size_t i = first; i < logs->folders.count; i++) {
		AUTO_CLOSE_FOLDER DIR *folder = opendir(logs->folders.items[i]);
		for (const struct dirent *entry; folder && (entry = readdir(folder));)
			if (is_unasked_log(logs, dirfd(folder), entry->d_name))
				unlinkat(dirfd(folder), entry->d_name, 0);
	}
}

void node_logs_sweep_new(struct node_logs *logs)
{
	uint64_t now = logs->settled < logs->folders.count ? monotonic_ns() : 0;
	if (now < logs->swept_ns + SWEEP_EVERY_NS)
		return;
	sweep_from(logs, logs->settled);
	logs->swept_ns = now;
	if (now > logs->added_ns + SETTLES_IN_NS)
		logs->settled = logs->folders.count;
}

void node_logs_sweep_all(struct node_logs *logs)
{
	sweep_from(logs, 0);
}

void node_logs_release(struct node_logs *logs)
{
	FOR_EACH(folder, &logs->folders)
		free(*folder);
	VECTOR_RELEASE(&logs->folders);
	SET_RELEASE(&logs->processes);
}
