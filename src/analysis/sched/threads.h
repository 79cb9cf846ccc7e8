// The threads that the scheduler's events tell of, and their names.
#pragma once

#include "analysis/analysis.h"
#include "base/word_map.h"

enum {
	NO_CPU = -1,
	MOST_DOUBTED_CPUS = 7
};

/// The CPUs from whose queues others took a thread, and that had not been heard of since, as of an event's number.
struct silent_cpus {
	uint64_t since;
	int16_t count, cpus[MOST_DOUBTED_CPUS];
};

/// It never changes: a thread that is renamed gets another.
struct sched_name {
	/// Equal ones have equal addresses.
	const char *comm;
	/// COMM[TID], or COMM[TID/PID].
	const char *label;
	int32_t pid;
};

/// It never moves. A tid that is used again gets another.
struct sched_thread {
	/// 0 for a CPU's idle task. The parent is -1 if it is not known.
	int32_t tid, parent;
	const struct sched_name *name;
	moment_t named_at;
	/// Likewise, when the timeline last knew nothing of it.
	moment_t unknown_at;

	/// The rest is scheduler.c's, and may be ahead of the steps that it has given.
	bool was_seen, is_running, has_exited;
	char left_as;
	/// Where it runs, is queued or last ran.
	int32_t cpu;
	/// Times, or 0: its last switch out, when it then became runnable, and its last migration since.
	uint64_t left_at, ready_at, moved_at;
	/// The number of the event that last woke it.
	uint64_t woken_in;
	struct silent_cpus doubt;

	/// The report's own zeroed bytes.
	uint64_t tally[];
};

/// Set `tally_size`, and zero the rest.
struct sched_threads {
	size_t tally_size;
	/// In the order in which they were met, without the idle tasks.
	VECTOR_OF(struct sched_thread *);
	struct word_map by_tid;
	/// The recorder was in a namespace of pids, so the tracepoints' numbers are not those of the other records.
	bool has_foreign_ids;
	struct arena arena;
};

/// Each gives NULL if there is no memory.
struct sched_thread *sched_threads_add(struct sched_threads *threads, int32_t tid);
struct sched_thread *sched_threads_add_idle(struct sched_threads *threads);

static inline struct sched_thread *sched_threads_get(struct sched_threads *threads, int32_t tid)
{
	uint64_t place = threads->count ? word_map_slot(&threads->by_tid, (uint32_t)tid)->value : 0;
	return LIKELY(place) ? threads->items[place - 1] : sched_threads_add(threads, tid);
}

MUST_USE struct stint_error *sched_threads_fork(struct sched_threads *threads, const uint8_t *record);

enum {
	NO_COMM_FIELD = MOST_NEEDED_FIELDS
};

MUST_USE struct stint_error *sched_thread_rename(struct sched_threads *threads, struct sched_thread *thread,
						 struct analysis_run *run, const struct occurrence *occurrence,
						 unsigned comm_field);

/// Brings its name up to date: from the recording's own records, or else from the event's field.
MUST_USE static inline struct stint_error *sched_thread_name(struct sched_threads *threads, struct sched_thread *thread,
							     struct analysis_run *run,
							     const struct occurrence *occurrence, unsigned comm_field)
{
	if (LIKELY(thread->named_at == occurrence->seen->moment + 1) || !thread->tid)
		return NULL;
	return sched_thread_rename(threads, thread, run, occurrence, comm_field);
}

void sched_threads_release(struct sched_threads *threads);
