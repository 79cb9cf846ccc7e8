#include "record/instruments/waits/wait_scope.h"

#include "kernel/sleepers.h"

#include <sys/stat.h>

static struct stint_error *add_thread(struct target_threads *threads, pid_t pid, pid_t tid)
{
	struct target_thread *thread = SET_ADD(threads, tid);
	TRY_ALLOC(thread);
	thread->pid = pid;
	return NULL;
}

struct stint_error *list_waiting_threads(struct target *target, bool follows, struct target_threads *threads)
{
	SCOPED(pid_list) pids = { 0 };
	size_t count;
	// A user's new process need not descend from one that has the events.
	if (follows && target->kind == TARGET_PROCESSES)
		TRY(target_find_new_threads(target, &count));
	if (follows && target_is_attached(target))
		TRY(target_find_new_children(target, &pids));
	if (target->kind == TARGET_CPUS)
		TRY(tasks_list_processes(&pids));
	FOR_EACH(thread, &target->threads)
		TRY(add_thread(threads, thread->pid, thread->key));
	FOR_EACH(pid, &pids) {
		SCOPED(pid_list) tids = { 0 };
		TRY(tasks_list_threads(*pid, &tids));
		FOR_EACH(tid, &tids)
			TRY(add_thread(threads, *pid, *tid));
	}
	return NULL;
}

static bool is_in_cgroups(const struct target *target, const char *root, pid_t tid)
{
	SCOPED(text) buffer = { 0 };
	char *folder = root ? thread_cgroup_folder(root, tid, &buffer) : NULL;
	for (struct stat own, wanted; folder && strlen(folder) >= strlen(root) && !stat(folder, &own);) {
		FOR_EACH(fd, &target->cgroup_fds)
			if (!fstat(*fd, &wanted) && wanted.st_dev == own.st_dev && wanted.st_ino == own.st_ino)
				return true;
		char *slash = strrchr(folder, '/');
		*(slash ? slash : folder) = '\0';
	}
	return false;
}

bool describe_found_thread(const struct target *target, const char *cgroup_root, const struct target_thread *thread,
			   struct wait_note *note)
{
	struct thread_activity activity;
	if (!thread_read_activity(thread->pid, thread->key, &activity))
		return false;
	*note = (struct wait_note){ .kind = activity.is_kernel ? WAIT_NOTE_FOUND_IN_KERNEL : WAIT_NOTE_FOUND,
				    .state = activity.is_runnable || activity.is_kernel ? STATE_RUNNING : STATE_BLOCKED,
				    .pid = thread->pid,
				    .tid = thread->key,
				    .cpu = activity.cpu };
	if (activity.is_kernel)
		return true;
	return (!target_has_some_cpus(target) || cpu_list_has(&target->cpus, activity.cpu)) &&
	       (!target_is_in_cgroups(target) || is_in_cgroups(target, cgroup_root, thread->key));
}
