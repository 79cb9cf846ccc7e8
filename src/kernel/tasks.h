// The processes and threads that /proc lists. Any of them may end at any moment, so their absence is no error.
#pragma once

#include "base/text.h"

#include <sys/types.h>

struct pid_list {
	VECTOR_OF(pid_t);
};

struct task_status {
	/// Of its process, and of that one's parent.
	pid_t pid, parent;
	/// The real one.
	uid_t user;
	char name[16];
};

/// Both append.
MUST_USE struct stint_error *tasks_list_processes(struct pid_list *pids);
MUST_USE struct stint_error *tasks_list_threads(pid_t pid, struct pid_list *tids);

/// False if there is no such thread.
bool task_read_status(pid_t tid, struct task_status *status);

/// Its arguments with spaces between, cut after some 4,000 bytes. They are empty during an exec, after the exit and for
/// the kernel's threads. False if there is no such process.
bool task_read_command_line(pid_t pid, struct text *line);

/// The inode of our pid namespace, or 0 for the first one, whose numbers are the kernel's own.
uint32_t own_pid_namespace(void);

void pid_list_release(struct pid_list *list);
