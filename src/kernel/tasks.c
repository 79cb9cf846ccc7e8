#include "kernel/tasks.h"

#include "base/open_folder.h"
#include "base/words.h"
#include "kernel/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define FIRST_PID_NAMESPACE 0xeffffffcU

enum {
	MOST_COMMAND_LINE_BYTES = 4096
};

static struct stint_error *list_numbers(const char *path, struct pid_list *list)
{
	AUTO_CLOSE_FOLDER DIR *folder = opendir(path);
	if (!folder)
		return errno == ENOENT || errno == ESRCH ? NULL : error_system(errno, "cannot list %s", path);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		uint64_t number;
		if (string_to_u64(entry->d_name, &number))
			TRY_ALLOC(VECTOR_PUSH(list, (pid_t)number));
	}
	return NULL;
}

struct stint_error *tasks_list_processes(struct pid_list *pids)
{
	return list_numbers("/proc", pids);
}

struct stint_error *tasks_list_threads(pid_t pid, struct pid_list *tids)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbers(path, tids);
}

static long status_number(const char *text, const char *label)
{
	const char *line = strstr(text, label);
	return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

/// The kernel escapes only newlines and backslashes.
static void copy_name(const char *from, struct task_status *status)
{
	for (size_t length = 0; *from && *from != '\n' && length < sizeof(status->name) - 1; from++) {
		bool escaped = from[0] == '\\' && from[1];
		from += escaped;
		status->name[length++] = escaped && *from == 'n' ? (char)'\n' : *from;
	}
}

bool task_read_status(pid_t tid, struct task_status *status)
{
	SCOPED(text) buffer = { 0 };
	const char *text = setting_text(&buffer, "/proc/%d/status", tid);
	if (!text || !starts_with(text, "Name:\t"))
		return false;
	*status = (struct task_status){
		.pid = (pid_t)status_number(text, "\nTgid:"),
		.parent = (pid_t)status_number(text, "\nPPid:"),
		.user = (uid_t)status_number(text, "\nUid:"),
	};
	copy_name(text + strlen("Name:\t"), status);
	return true;
}

bool task_read_command_line(pid_t pid, struct text *line)
{
	char path[32], bytes[MOST_COMMAND_LINE_BYTES + 1];
	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));
	if (length < 0)
		return false;
	bool is_cut = length > MOST_COMMAND_LINE_BYTES;
	// A program that has set its title pads it.
	while (length && (!bytes[length - 1] || bytes[length - 1] == ' '))
		length--;
	for (char *end = bytes; (end = memchr(end, '\0', bytes + length - end));)
		*end = ' ';
	line->count = 0;
	text_bytes(line, bytes, length);
	text_put(line, is_cut && length >= MOST_COMMAND_LINE_BYTES ? "..." : "");
	return true;
}

void pid_list_release(struct pid_list *list)
{
	VECTOR_RELEASE(list);
}

uint32_t own_pid_namespace(void)
{
	struct stat status;
	return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE ? status.st_ino : 0;
}
