// What is measured: a command, running tasks, or whatever runs on some CPUs.
#pragma once

#include "base/notes.h"
#include "base/set.h"
#include "kernel/settings.h"
#include "kernel/tasks.h"

/// The flags as typed; a text is NULL if its flag was not given. They must outlive the target.
struct target_options {
	/// -p, -t, -u, -C and -G.
	const char *pids, *tids, *user, *cpus, *cgroups;
	/// With -p: the processes that descend from those too.
	bool descendants;
	/// -a.
	bool all_cpus;
	/// With all_cpus: each thread of the machine in place of each CPU, as for `stat -a --per-thread`.
	bool every_thread;
	/// The target is a program that has the library in it. Its limit on descriptors is its own affair.
	bool is_caller;
	/// A thread that is never measured, or 0.
	pid_t spared_thread;
};

enum target_kind {
	TARGET_COMMAND,
	/// -p, with any threads of -t.
	TARGET_PROCESSES,
	TARGET_THREADS,
	TARGET_USER,
	TARGET_EVERY_THREAD,
	/// -a, -C or -G, or no command and no flag.
	TARGET_CPUS,
};

struct target_thread {
	/// The tid.
	pid_t key;
	pid_t pid;
};

struct target_threads {
	SET_OF(struct target_thread);
};

struct target {
	enum target_kind kind;
	struct target_options options;
	/// `cpus` are those of -C, or else all that are online.
	struct cpu_list cpus, online;
	/// Empty for TARGET_CPUS.
	struct target_threads threads;
	/// As given to -p and -t.
	struct pid_list pids, tids;
	/// How many of their descendants this user may not measure, at the last look.
	size_t denied_descendants;
	uid_t user;
	/// If it is attached: every process of the machine at the time.
	SET(struct earlier_process { pid_t key; }) earlier;
	/// The folder of each name of -G in turn, or -1 for an empty name.
	VECTOR(int) cgroup_fds;
};

/// COMMAND is the pid of the held workload, or 0. As in perf, tasks override CPUs, with a warning.
MUST_USE struct stint_error *target_new(const struct target_options *options, pid_t command, const struct notes *notes,
					struct target **out);
void target_free(struct target *target);
DEFINE_OWNED(target)

/// Whether it is made of tasks that ran before we came.
static inline bool target_is_attached(const struct target *target)
{
	return target->kind != TARGET_COMMAND && target->kind != TARGET_CPUS;
}

static inline bool target_has_some_cpus(const struct target *target)
{
	return target->cpus.count < target->online.count;
}

/// Whether every event is limited to a cgroup.
static inline bool target_is_in_cgroups(const struct target *target)
{
	FOR_EACH(fd, &target->cgroup_fds)
		if (*fd < 0)
			return false;
	return target->cgroup_fds.count;
}

/// Adds the threads that have begun since the last look, and counts them.
MUST_USE struct stint_error *target_find_new_threads(struct target *target, size_t *count);

/// Appends the processes that an attached target has started since it was chosen, and those that they have started.
MUST_USE struct stint_error *target_find_new_children(const struct target *target, struct pid_list *children);

/// Whether every process of -p and thread of -t has ended. Other targets never end.
bool target_has_ended(const struct target *target);

/// Warns if a CPU has come online since the target was chosen, as events that are opened on each CPU miss it.
void target_mind_new_cpus(const struct target *target, const struct notes *notes);

/// The cgroup for the event at POSITION among those typed, or -1. One name alone serves every event.
int target_cgroup_fd(const struct target *target, size_t position);

/// Where the cgroups that perf events follow are mounted, kept in BUFFER, or NULL.
const char *cgroup_mount_point(struct text *buffer);
