// The threads of one machine through time: what each was called, and which address space it had.
#pragma once

#include "machine/space.h"
#include "perfdata/records.h"

/// A thread as it was from one moment on.
struct task {
	int32_t pid, tid;
	/// Equal names have equal addresses. NULL if the recording never says.
	const char *comm;
	/// NULL if the recording says nothing of the process.
	struct space *space;
	moment_t since;
	/// For a guest's task, as a window gives it: its hypervisor's pid, and the VCPU or -1. Otherwise 0.
	int32_t machine_pid, vcpu;
	/// Likewise: a record had mapped its guest's kernel by then.
	bool has_mapped_kernel;
};

struct thread {
	int32_t key;
	/// The moment of its EXIT, or 0.
	moment_t exited;
	/// A state without a space says that the thread was retired.
	VECTOR(struct task) history;
};

struct exit {
	int32_t tid;
	moment_t moment;
	uint64_t time;
};

/// Zero it, and set `spaces_made`.
struct tasks {
	SET(struct thread) threads;
	/// In the order of time. The first `retired` have been through tasks_retire().
	VECTOR(struct exit) exits;
	size_t retired;
	/// What every process has before it maps anything, or NULL.
	struct space *marks;
	/// All machines count together, so that no two spaces have one serial.
	uint32_t *spaces_made;
	/// Nobody will ask about a moment before this one.
	moment_t horizon;
};

/// The thread's present state, which is made if the thread is new.
MUST_USE struct stint_error *tasks_current(struct tasks *tasks, int32_t pid, int32_t tid, moment_t now,
					   struct task *out);

MUST_USE struct stint_error *tasks_rename(struct tasks *tasks, int32_t pid, int32_t tid, const char *comm,
					  moment_t now);
MUST_USE struct stint_error *tasks_fork(struct tasks *tasks, const struct task_record *fork, bool inherits_mappings,
					moment_t now);
MUST_USE struct stint_error *tasks_exit(struct tasks *tasks, int32_t tid, uint64_t time, moment_t now);

/// Makes the threads that exited before TIME unknown from NOW on.
MUST_USE struct stint_error *tasks_retire(struct tasks *tasks, uint64_t time, moment_t now);

/// Drops the threads that exited before TIME, and so their past too.
void tasks_forget_exited(struct tasks *tasks, uint64_t time);

/// A thread that no record has named still has its process's mappings.
struct task tasks_find(const struct tasks *tasks, int32_t pid, int32_t tid, moment_t moment);

/// The arguments of its process with spaces between, or NULL. Equal lines have equal addresses. They may hold any byte
/// and any secret: print one with text_name(), and put it in an export only where the user has asked for that.
static inline const char *task_command_line(const struct task *task, moment_t moment)
{
	return space_command_line(task->space, moment);
}

void tasks_release(struct tasks *tasks);

enum {
	COMM_BUFFER_SIZE = 16
};

/// The name to show: COMM, or else ":TID", written in BUFFER.
const char *comm_or_tid(const char *comm, int32_t tid, char buffer[COMM_BUFFER_SIZE]);
