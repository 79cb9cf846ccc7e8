// What the critical path needs of a recording: each thread's life, waits and samples. A first reading gathers it.
//
// It takes 40 bytes a span and 16 a sample.
#pragma once

#include "base/set.h"
#include "perfdata/records.h"
#include "perfdata/wait_spans.h"

/// Threads count from 1 wherever one names another.
enum {
	NO_THREAD
};

/// Both readings number the samples and running times alike, and `record` is always such a number.
struct path_wait {
	/// One that has a `count` of 1 fills this time.
	uint64_t start, end, nanoseconds;
	uint32_t count, record, waker;
	/// The walk's: see `struct stretch`.
	uint32_t pooled_from_here;
};

struct path_sample {
	uint64_t time;
	uint32_t period, record;
};

struct path_samples {
	VECTOR_OF(struct path_sample);
};

/// A number that is used again is another thread.
struct path_thread {
	int32_t pid, tid;
	uint32_t parent, leader, earlier_with_tid;
	uint64_t start, end;
	/// The last time at which it was surely not being killed.
	uint64_t lively_until;
	uint64_t ran_ns;
	/// The recorder followed it. The kernel's threads have only samples, and strangers only a number.
	bool is_followed;
	bool was_born, has_exited;
	uint32_t last_record;
	VECTOR(struct path_wait) waits;
	/// Both are in the order of time.
	struct path_samples samples, running_times;
};

/// A zeroed one is empty.
struct path_threads {
	VECTOR_OF(struct path_thread);
	SET(struct latest_thread {
		int32_t key;
		uint32_t thread;
	}) latest;
	uint64_t wait_count;
	bool has_running_times;
};

static inline struct path_thread *thread_numbered(const struct path_threads *threads, uint32_t number)
{
	return &threads->items[number - 1];
}

static inline uint32_t thread_number(const struct path_threads *threads, const struct path_thread *thread)
{
	return thread - threads->items + 1;
}

MUST_USE struct stint_error *threads_add_birth(struct path_threads *threads, const struct task_record *task,
					       uint64_t time);
void threads_add_exit(struct path_threads *threads, int32_t tid, uint64_t time);
MUST_USE struct stint_error *threads_add_sample(struct path_threads *threads, uint32_t record,
						const struct sample *sample);
MUST_USE struct stint_error *threads_add_running_time(struct path_threads *threads, uint32_t record,
						      const struct running_time *running,
						      const struct time_spans *spans);

/// The sample stands for COUNT waits in these spans. WAKER_TID is 0 unless a thread ended them.
MUST_USE struct stint_error *threads_add_waits(struct path_threads *threads, uint32_t record,
					       const struct sample *sample, uint64_t count, int32_t waker_tid,
					       const struct time_spans *spans);

/// After the last record: orders each thread's waits by their ends, and forgets the wakers that were not followed.
void threads_settle(struct path_threads *threads);

/// The thread at whose end the path begins, or NO_THREAD. That is the last of the command to end, or else the one that
/// ran most among those that outlived the recording. IS_GUESSED says that a process which was there first goes on.
uint32_t threads_last(const struct path_threads *threads, bool *is_guessed);

/// If the thread ended only because its main thread exited, when that was. Otherwise 0.
uint64_t thread_killed_at(const struct path_threads *threads, const struct path_thread *thread);

void threads_release(struct path_threads *threads);
