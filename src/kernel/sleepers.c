#include "kernel/sleepers.h"

#include "base/words.h"
#include "kernel/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>

enum {
	/// Fields of /proc/PID/stat, as proc(5) numbers them.
	STATE_FIELD = 3,
	FLAGS_FIELD = 9,
	CPU_FIELD = 39,
	KERNEL_THREAD_FLAG = 0x00200000,
	/// The call's number, six arguments, the stack pointer and the pc.
	MOST_SYSCALL_FIELDS = 9,
};

/// In one read, since these files are read thousands of times a second. Leaves errno for the caller.
static ssize_t read_thread_file(pid_t pid, pid_t tid, const char *name, char *line, size_t size)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, line, size - 1);
	line[MAX(length, 0)] = '\0';
	return length;
}

bool thread_read_activity(pid_t pid, pid_t tid, struct thread_activity *activity)
{
	SCOPED(text) buffer = { 0 };
	char *line = setting_text(&buffer, "/proc/%d/task/%d/stat", pid, tid);
	// The name may hold any character, so the fields are counted from its end.
	char *rest = line ? strrchr(line, ')') : NULL;
	if (!rest || !rest[1] || !rest[2] || strchr("ZX", rest[2]))
		return false;
	rest += 2;
	*activity = (struct thread_activity){ .is_runnable = *rest == 'R' };
	for (int number = STATE_FIELD; rest; number++) {
		const char *field = strsep(&rest, " ");
		if (number == FLAGS_FIELD)
			activity->is_kernel = strtoul(field, NULL, 10) & KERNEL_THREAD_FLAG;
		if (number == CPU_FIELD)
			activity->cpu = (int)strtol(field, NULL, 10);
	}
	return true;
}

bool thread_read_counts(pid_t pid, pid_t tid, struct thread_counts *counts)
{
	char line[80];
	if (read_thread_file(pid, tid, "schedstat", line, sizeof(line)) < 0)
		return false;
	char *at = line;
	counts->running_ns = strtoull(at, &at, 10);
	counts->runnable_ns = strtoull(at, &at, 10);
	counts->arrivals = strtoull(at, &at, 10);
	return true;
}

char *thread_cgroup_folder(const char *root, pid_t tid, struct text *buffer)
{
	SCOPED(text) lines = { 0 };
	const char *path = NULL;
	for (char *rest = setting_text(&lines, "/proc/%d/cgroup", tid); rest;) {
		char *line = strsep(&rest, "\n");
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		// A version 1 hierarchy with the controller takes the place of version 2.
		if (line && (strstr(controllers, "perf_event") || (!*controllers && !path)))
			path = line;
	}
	if (!path)
		return NULL;
	buffer->count = 0;
	text_format(buffer, "%s%s", root, path);
	text_string(buffer);
	return buffer->failed ? NULL : buffer->items;
}

static enum sleeper_outcome outcome_of(int number)
{
	return number == EPERM || number == EACCES ? SLEEPER_DENIED : SLEEPER_MISSED;
}

enum sleeper_outcome sleeper_read(pid_t pid, pid_t tid, void *stack, size_t most, struct sleeper *sleeper)
{
	char line[256];
	if (read_thread_file(pid, tid, "syscall", line, sizeof(line)) < 0)
		return outcome_of(errno);

	// A thread that sleeps outside any call, as in a page fault, has -1 and no arguments. One that runs has a word.
	uint64_t fields[MOST_SYSCALL_FIELDS];
	size_t count = 0;
	for (char *at = line, *end; count < COUNT_OF(fields); at = end, count++) {
		fields[count] = strtoull(at, &end, 0);
		if (end == at)
			break;
	}
	if (count < 3 || !fields[count - 1])
		return SLEEPER_MISSED;
	*sleeper = (struct sleeper){ fields[count - 2], fields[count - 1], (int64_t)fields[0] };
	memcpy(sleeper->arguments, fields + 1, (count - 3) * sizeof(*fields));
	if (!most)
		return SLEEPER_READ;

	// The copy ends at the first page that cannot be read.
	const struct iovec here = { stack, most };
	const struct iovec there = { (void *)(uintptr_t)sleeper->stack_pointer, most }; // NOLINT(*-no-int-to-ptr)
	ssize_t copied = process_vm_readv(tid, &here, 1, &there, 1, 0);
	sleeper->stack_bytes = MAX(copied, 0);
	return copied < 0 && errno != EFAULT ? outcome_of(errno) : SLEEPER_READ;
}

bool read_foreign_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
	const struct iovec here = { out, size };
	const struct iovec there = { (void *)(uintptr_t)address, size }; // NOLINT(*-no-int-to-ptr)
	return !size || process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
