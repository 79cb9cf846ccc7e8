#include "analysis/sched/threads.h"

#include <inttypes.h>

static struct sched_thread *new_thread(struct sched_threads *threads, int32_t tid)
{
	struct sched_thread *thread = arena_zeroed(&threads->arena, 1, sizeof(*thread) + threads->tally_size);
	if (thread)
		*thread = (struct sched_thread){ tid, -1, .cpu = NO_CPU };
	return thread;
}

struct sched_thread *sched_threads_add(struct sched_threads *threads, int32_t tid)
{
	struct sched_thread *thread = new_thread(threads, tid);
	if (!thread || !word_map_reserve(&threads->by_tid, 1) || !VECTOR_PUSH(threads, thread))
		return NULL;
	word_map_put(&threads->by_tid, word_map_slot(&threads->by_tid, (uint32_t)tid), (uint32_t)tid, threads->count);
	return thread;
}

struct sched_thread *sched_threads_add_idle(struct sched_threads *threads)
{
	static const struct sched_name idle = { "swapper", "swapper" };
	struct sched_thread *thread = new_thread(threads, 0);
	if (thread)
		thread->name = &idle;
	return thread;
}

struct stint_error *sched_threads_fork(struct sched_threads *threads, const uint8_t *record)
{
	struct task_record fork;
	if (threads->has_foreign_ids || !decode_task(record, &fork) || !fork.tid)
		return NULL;
	struct sched_thread *thread = sched_threads_get(threads, fork.tid);
	if (thread && thread->has_exited)
		thread = sched_threads_add(threads, fork.tid);
	TRY_ALLOC(thread);
	thread->parent = fork.parent_tid;
	return NULL;
}

static struct stint_error *set_name(struct sched_threads *threads, struct sched_thread *thread, const char *comm,
				    int32_t pid)
{
	if (thread->name && thread->name->comm == comm && thread->name->pid == pid)
		return NULL;
	struct sched_name name = { comm, .pid = pid };
	name.label = pid == thread->tid || pid == -1
			     ? arena_format(&threads->arena, "%s[%" PRId32 "]", comm, thread->tid)
			     : arena_format(&threads->arena, "%s[%" PRId32 "/%" PRId32 "]", comm, thread->tid, pid);
	const struct sched_name *kept = arena_copy(&threads->arena, &name, sizeof(name));
	TRY_ALLOC(name.label && kept);
	thread->name = kept;
	return NULL;
}

struct stint_error *sched_thread_rename(struct sched_threads *threads, struct sched_thread *thread,
					struct analysis_run *run, const struct occurrence *occurrence,
					unsigned comm_field)
{
	const struct observation *seen = occurrence->seen;
	struct task task = { -1 };
	if (!threads->has_foreign_ids && thread->unknown_at != seen->moment + 1)
		task = tasks_find(&run->slice.window->timeline->tasks, -1, thread->tid, seen->moment);
	if (task.pid == -1 && !task.comm)
		thread->unknown_at = seen->moment + 1;
	if (task.pid == -1 && !threads->has_foreign_ids)
		task.pid = seen->sample.tid == thread->tid ? seen->sample.pid : thread->name ? thread->name->pid : -1;
	const char *comm = task.comm;
	if (comm)
		thread->named_at = seen->moment + 1;
	else if (comm_field == NO_COMM_FIELD)
		comm = thread->name ? thread->name->comm : UNKNOWN_NAME;
	if (!comm)
		comm = occurrence_string(run, occurrence, comm_field);
	else if (!thread->name || strcmp(comm, thread->name->comm) != 0)
		comm = strings_intern(&run->strings, comm, strlen(comm));
	else
		comm = thread->name->comm;
	TRY_ALLOC(comm);
	return set_name(threads, thread, comm, task.pid);
}

void sched_threads_release(struct sched_threads *threads)
{
	VECTOR_RELEASE(threads);
	word_map_release(&threads->by_tid);
	arena_release(&threads->arena);
}
