#include "binary/find/process_view.h"

#include "base/clock.h"
#include "base/descriptor_path.h"
#include "base/file.h"
#include "binary/find/same_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

enum {
	MOST_STATUS_BYTES = 1 << 20,
	/// In /proc/PID/stat, counted from the end of the name.
	SPACES_BEFORE_START_TIME = 20,
};

static const char *read_proc(int32_t pid, const char *leaf, struct text *buffer)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, leaf);
	buffer->count = 0;
	OWNED(stint_error) error = file_read_all(path, MOST_STATUS_BYTES, buffer);
	return error ? "" : text_string(buffer);
}

static uint64_t start_time(const char *stat)
{
	const char *field = strrchr(stat, ')');
	for (int i = 0; field && i < SPACES_BEFORE_START_TIME; i++)
		field = strchr(field + 1, ' ');
	uint64_t wall = clock_ns(CLOCK_REALTIME), boot = clock_ns(CLOCK_BOOTTIME);
	if (!field || !boot)
		return 0;
	return wall - boot + strtoull(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

/// A descriptor that only names what is at PATH, so that opening it cannot block or act.
static int point_inside(int root_fd, const char *path)
{
	struct open_how how = { O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	// Linux has it since 5.6, and some sandboxes forbid it.
	if (fd < 0 && (errno == ENOSYS || errno == EPERM))
		fd = openat(root_fd, path + strspn(path, "/"), O_PATH | O_CLOEXEC | O_NOFOLLOW);
	return fd;
}

static int point_at_root(int32_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return open(path, O_PATH | O_CLOEXEC);
}

/// The regular file at PATH under the folder ROOT_FD, or -1.
static int open_inside(int root_fd, const char *path)
{
	AUTO_CLOSE int pointer = point_inside(root_fd, path);
	int fd = -1;
	if (pointer >= 0)
		stint_error_free(file_open_regular(descriptor_path(pointer).text, NULL, &fd));
	return fd;
}

int open_as_process(int32_t pid, const char *path)
{
	AUTO_CLOSE int root = point_at_root(pid);
	return root < 0 ? -1 : open_inside(root, path);
}

bool process_view_of(int32_t pid, struct process_view *view)
{
	SCOPED(text) buffer = { 0 };
	*view = NO_PROCESS_VIEW;
	view->started_ns = start_time(read_proc(pid, "stat", &buffer));
	const char *status = read_proc(pid, "status", &buffer), *line = strstr(status, "\nNSpid:");
	AUTO_CLOSE int root = point_at_root(pid);
	if (!*status || (root < 0 && errno == ENOENT))
		return false;
	const char *last = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;
	view->own_pid = last ? (int32_t)strtol(last, NULL, 10) : pid;
	view->tmp_fd = root < 0 ? -1 : point_inside(root, "/tmp");
	struct stat theirs, ours;
	bool same_tmp = root < 0 || (!fstat(view->tmp_fd, &theirs) && !stat("/tmp", &ours) &&
				     theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino);
	view->contained = view->own_pid != pid || !same_tmp;
	return true;
}

void process_view_release(struct process_view *view)
{
	auto_close(&view->tmp_fd);
	view->tmp_fd = -1;
}

int process_view_open_map(const struct process_view *view)
{
	char name[32];
	snprintf(name, sizeof(name), "perf-%d.map", view->own_pid);
	return view->tmp_fd < 0 ? -1 : open_inside(view->tmp_fd, name);
}
