// What /proc tells of a thread without stopping it: whether it sleeps, and if so, where.
//
// ptrace would tell more, but a stop makes calls such as epoll_wait() fail with EINTR.
#pragma once

#include "base/text.h"

#include <sys/types.h>

struct thread_activity {
	bool is_runnable, is_kernel;
	/// Where it last ran.
	int cpu;
};

/// False if the thread has ended.
bool thread_read_activity(pid_t pid, pid_t tid, struct thread_activity *activity);

/// Of all its life.
struct thread_counts {
	uint64_t running_ns, runnable_ns;
	/// How often it came to a CPU.
	uint64_t arrivals;
};

/// False if the thread is gone. All are 0 if it has never run, or if the kernel keeps no such counts.
bool thread_read_counts(pid_t pid, pid_t tid, struct thread_counts *counts);

/// The folder of the thread's cgroup, given ROOT from cgroup_mount_point(). Kept in BUFFER, or NULL.
char *thread_cgroup_folder(const char *root, pid_t tid, struct text *buffer);

struct sleeper {
	uint64_t stack_pointer, pc;
	/// The number of its system call, or -1 if it is in none.
	int64_t call;
	uint64_t arguments[6];
	/// How much of its stack was copied.
	size_t stack_bytes;
};

enum sleeper_outcome {
	SLEEPER_READ,
	/// It runs, has ended, or is the kernel's.
	SLEEPER_MISSED,
	SLEEPER_DENIED,
};

/// Copies up to MOST bytes to STACK. The thread may wake meanwhile, which the caller must rule out by other means.
enum sleeper_outcome sleeper_read(pid_t pid, pid_t tid, void *stack, size_t most, struct sleeper *sleeper);

/// False unless all of it could be read.
bool read_foreign_memory(pid_t tid, uint64_t address, void *out, size_t size);
