#include "machine/tasks.h"

#include "base/bisect.h"

#include <stdio.h>

/// The kernel reports -1 for the pid of a task that is nearly gone.
static bool may_be_in_process(const struct task *task, int32_t pid)
{
	return task->pid == pid || task->pid == -1 || pid == -1;
}

static const struct task *state_at(const struct tasks *tasks, int32_t pid, int32_t tid, moment_t moment)
{
	const struct thread *thread = SET_FIND(&tasks->threads, tid);
	if (!thread)
		return NULL;
	size_t begun = BISECT(thread->history.count, at, thread->history.items[at].since <= moment);
	const struct task *task = begun ? &thread->history.items[begun - 1] : NULL;
	return task && task->space && may_be_in_process(task, pid) ? task : NULL;
}

struct task tasks_find(const struct tasks *tasks, int32_t pid, int32_t tid, moment_t moment)
{
	const struct task *task = state_at(tasks, pid, tid, moment);
	if (task)
		return *task;
	const struct task *leader = state_at(tasks, pid, pid, moment);
	return (struct task){ pid, tid, .space = leader ? leader->space : NULL };
}

static void drop_states(struct thread *thread, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		space_let_go(thread->history.items[i].space);
	thread->history.count -= count;
	memmove(thread->history.items, thread->history.items + count, thread->history.count * sizeof(struct task));
}

static struct stint_error *add_state(struct tasks *tasks, struct task task, bool is_new_thread)
{
	struct thread *thread = SET_ADD(&tasks->threads, task.tid);
	TRY_ALLOC(thread && VECTOR_PUSH(&thread->history, task));
	space_hold(task.space);
	if (is_new_thread)
		thread->exited = 0;
	size_t over = 0;
	while (over + 1 < thread->history.count && thread->history.items[over + 1].since <= tasks->horizon)
		over++;
	drop_states(thread, over);
	return NULL;
}

static struct stint_error *add_process(struct tasks *tasks, struct task *task, struct space *parent)
{
	task->space = space_new(parent ? parent : tasks->marks, ++*tasks->spaces_made, task->since);
	TRY_ALLOC(task->space);
	struct stint_error *error =
		space_set_command_line(task->space, space_command_line(parent, task->since), task->since)
			?: add_state(tasks, *task, true);
	space_let_go(task->space);
	return error;
}

struct stint_error *tasks_current(struct tasks *tasks, int32_t pid, int32_t tid, moment_t now, struct task *out)
{
	const struct task *known = state_at(tasks, pid, tid, now);
	if (known) {
		*out = *known;
		return NULL;
	}
	*out = (struct task){ pid, tid, .since = now };
	if (pid == tid || pid == -1)
		return add_process(tasks, out, NULL);
	struct task leader = tasks_find(tasks, pid, pid, now);
	if (!leader.space) {
		leader.since = now;
		TRY(add_process(tasks, &leader, NULL));
	}
	out->space = leader.space;
	return add_state(tasks, *out, true);
}

struct stint_error *tasks_rename(struct tasks *tasks, int32_t pid, int32_t tid, const char *comm, moment_t now)
{
	struct task task;
	TRY(tasks_current(tasks, pid, tid, now, &task));
	// A thread that calls exec takes over the tid of its leader, which has exited by then.
	return add_state(tasks, (struct task){ task.pid, tid, comm, task.space, now }, true);
}

struct stint_error *tasks_fork(struct tasks *tasks, const struct task_record *fork, bool inherits_mappings,
			       moment_t now)
{
	struct task parent;
	TRY(tasks_current(tasks, fork->parent_pid, fork->parent_tid, now, &parent));
	struct task child = { fork->pid, fork->tid, parent.comm, parent.space, now };
	if (fork->pid == fork->parent_pid)
		return add_state(tasks, child, true);
	if (fork->pid == fork->tid)
		return add_process(tasks, &child, inherits_mappings ? parent.space : NULL);
	struct task leader;
	TRY(tasks_current(tasks, fork->pid, fork->pid, now, &leader));
	child.space = leader.space;
	return add_state(tasks, child, true);
}

struct stint_error *tasks_exit(struct tasks *tasks, int32_t tid, uint64_t time, moment_t now)
{
	struct thread *thread = SET_FIND(&tasks->threads, tid);
	if (!thread)
		return NULL;
	thread->exited = now;
	TRY_ALLOC(VECTOR_PUSH(&tasks->exits, (struct exit){ tid, now, time }));
	return NULL;
}

/// NULL if its tid has passed to another since.
static struct thread *thread_that_left(struct tasks *tasks, const struct exit *exit)
{
	struct thread *thread = SET_FIND(&tasks->threads, exit->tid);
	return thread && thread->exited == exit->moment ? thread : NULL;
}

struct stint_error *tasks_retire(struct tasks *tasks, uint64_t time, moment_t now)
{
	for (; tasks->retired < tasks->exits.count && tasks->exits.items[tasks->retired].time < time;
	     tasks->retired++) {
		struct thread *thread = thread_that_left(tasks, &tasks->exits.items[tasks->retired]);
		if (thread)
			TRY_ALLOC(VECTOR_PUSH(&thread->history, (struct task){ .since = now }));
	}
	return NULL;
}

static void release_thread(struct thread *thread)
{
	drop_states(thread, thread->history.count);
	VECTOR_RELEASE(&thread->history);
}

void tasks_forget_exited(struct tasks *tasks, uint64_t time)
{
	size_t kept = 0;
	FOR_EACH(exit, &tasks->exits) {
		if (exit->time >= time) {
			tasks->exits.items[kept++] = *exit;
			continue;
		}
		struct thread *thread = thread_that_left(tasks, exit);
		if (thread) {
			release_thread(thread);
			SET_REMOVE(&tasks->threads, thread);
		}
	}
	tasks->retired -= MIN(tasks->retired, tasks->exits.count - kept);
	tasks->exits.count = kept;
}

void tasks_release(struct tasks *tasks)
{
	FOR_EACH(thread, &tasks->threads)
		release_thread(thread);
	SET_RELEASE(&tasks->threads);
	VECTOR_RELEASE(&tasks->exits);
	space_let_go(tasks->marks);
}

const char *comm_or_tid(const char *comm, int32_t tid, char buffer[COMM_BUFFER_SIZE])
{
	if (comm)
		return comm;
	snprintf(buffer, COMM_BUFFER_SIZE, ":%d", tid);
	return buffer;
}
