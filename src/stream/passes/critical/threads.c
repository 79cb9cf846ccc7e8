#include "stream/passes/critical/threads.h"

enum {
	/// How many threads with one number can have been born between a wake-up and the record of it.
	MOST_REBIRTHS = 8,
	/// Without BPF, a dying thread's wait for a CPU may pass for blocked.
	MOST_NS_TO_DIE = 20 * NS_PER_MS,
};

static uint32_t latest_with(const struct path_threads *threads, int32_t tid)
{
	const struct latest_thread *latest = SET_FIND(&threads->latest, tid);
	return latest ? latest->thread : NO_THREAD;
}

/// Others move. NULL if there is no memory.
static struct path_thread *add_thread(struct path_threads *threads, int32_t tid)
{
	struct latest_thread *latest = SET_ADD(&threads->latest, tid);
	struct path_thread *thread = latest ? VECTOR_ADD(threads) : NULL;
	if (thread) {
		*thread = (struct path_thread){ .tid = tid, .earlier_with_tid = latest->thread, .start = UINT64_MAX };
		latest->thread = threads->count;
	}
	return thread;
}

static struct path_thread *thread_with(struct path_threads *threads, int32_t tid)
{
	uint32_t number = latest_with(threads, tid);
	return number ? thread_numbered(threads, number) : add_thread(threads, tid);
}

static void extend_life(struct path_thread *thread, uint64_t start, uint64_t end)
{
	thread->start = thread->was_born ? thread->start : MIN(thread->start, start);
	thread->end = MAX(thread->end, end);
}

static struct path_thread *owner_of(struct path_threads *threads, int32_t pid, int32_t tid, uint32_t record)
{
	struct path_thread *thread = thread_with(threads, tid);
	if (thread) {
		thread->pid = pid;
		thread->last_record = record;
	}
	return thread;
}

struct stint_error *threads_add_birth(struct path_threads *threads, const struct task_record *task, uint64_t time)
{
	struct path_thread *thread = thread_with(threads, task->parent_tid);
	TRY_ALLOC(thread);
	extend_life(thread, time, time);
	uint32_t parent = thread_number(threads, thread);
	TRY_ALLOC(thread = add_thread(threads, task->tid));
	extend_life(thread, time, time);
	thread->pid = task->pid;
	thread->parent = parent;
	thread->leader = latest_with(threads, task->pid);
	thread->was_born = true;
	return NULL;
}

void threads_add_exit(struct path_threads *threads, int32_t tid, uint64_t time)
{
	uint32_t number = latest_with(threads, tid);
	if (!number)
		return;
	struct path_thread *thread = thread_numbered(threads, number);
	extend_life(thread, time, time);
	thread->leader = latest_with(threads, thread->pid);
	thread->has_exited = true;
}

static bool append(struct path_samples *samples, uint64_t time, uint64_t period, uint32_t record)
{
	time = MAX(time, samples->count ? VECTOR_LAST(samples)->time : 0);
	return VECTOR_PUSH(samples, (struct path_sample){ time, MIN(period, UINT32_MAX), record });
}

struct stint_error *threads_add_sample(struct path_threads *threads, uint32_t record, const struct sample *sample)
{
	struct path_thread *thread = owner_of(threads, sample->pid, sample->tid, record);
	TRY_ALLOC(thread && append(&thread->samples, sample->time, sample->period, record));
	extend_life(thread, sample->time, sample->time);
	if (sample->mode == PERF_RECORD_MISC_USER)
		thread->lively_until = MAX(thread->lively_until, sample->time);
	return NULL;
}

struct stint_error *threads_add_running_time(struct path_threads *threads, uint32_t record,
					     const struct running_time *running, const struct time_spans *spans)
{
	struct path_thread *thread = owner_of(threads, running->pid, running->tid, record);
	TRY_ALLOC(thread && append(&thread->running_times, running->time, 0, record));
	thread->is_followed = threads->has_running_times = true;
	thread->ran_ns += MIN(running->nanoseconds, UINT64_MAX - thread->ran_ns);
	if (spans->count && running->nanoseconds)
		extend_life(thread, spans->items->start, VECTOR_LAST(spans)->end);
	return NULL;
}

static uint32_t thread_at(const struct path_threads *threads, uint32_t number, uint64_t time)
{
	for (int left = MOST_REBIRTHS; number && left; left--) {
		const struct path_thread *thread = thread_numbered(threads, number);
		if (!thread->was_born || thread->start <= time)
			return number;
		number = thread->earlier_with_tid;
	}
	return NO_THREAD;
}

/// The spans of a sample of COUNT waits have WHOLE nanoseconds in all, which as a rule is its period.
static struct path_wait wait_in(const struct time_span *span, unsigned __int128 whole, uint64_t period, uint64_t count)
{
	uint64_t length = span->end - span->start, own = span->nanoseconds;
	own = whole == period ? own : ((unsigned __int128)own * period + whole / 2) / whole;
	struct path_wait wait = { span->start, span->end, MIN(own, length) };
	count = span->count
			?: MAX((uint64_t)((unsigned __int128)span->nanoseconds * MIN(count, UINT32_MAX) / whole), 2);
	wait.count = wait.nanoseconds == length ? 1 : MIN(count, UINT32_MAX);
	if (wait.count == 1)
		wait.start = wait.end - wait.nanoseconds;
	return wait;
}

struct stint_error *threads_add_waits(struct path_threads *threads, uint32_t record, const struct sample *sample,
				      uint64_t count, int32_t waker_tid, const struct time_spans *spans)
{
	TRY_ALLOC(!waker_tid || thread_with(threads, waker_tid));
	uint32_t waker = waker_tid ? latest_with(threads, waker_tid) : NO_THREAD;
	struct path_thread *thread = owner_of(threads, sample->pid, sample->tid, record);
	TRY_ALLOC(thread && VECTOR_RESERVE(&thread->waits, spans->count));
	thread->is_followed = true;
	unsigned __int128 whole = 0;
	FOR_EACH(span, spans)
		whole += span->nanoseconds;
	FOR_EACH(span, spans) {
		struct path_wait wait = wait_in(span, MAX(whole, 1), sample->period, count);
		if (!wait.nanoseconds)
			continue;
		wait.record = record;
		wait.waker = thread_at(threads, waker, wait.end);
		thread->waits.items[thread->waits.count++] = wait;
		threads->wait_count += wait.count;
		extend_life(thread, wait.start, wait.end);
		if (sample->ip != PREEMPTED_FRAME && wait.end > MOST_NS_TO_DIE)
			thread->lively_until = MAX(thread->lively_until, wait.end - MOST_NS_TO_DIE);
	}
	return NULL;
}

static int compare_ends(const void *first, const void *second, void *unused)
{
	const struct path_wait *a = first, *b = second;
	return COMPARE(a->end, b->end) ?: COMPARE(a->record, b->record);
}

static uint32_t if_followed(const struct path_threads *threads, uint32_t number)
{
	return number && thread_numbered(threads, number)->is_followed ? number : NO_THREAD;
}

void threads_settle(struct path_threads *threads)
{
	FOR_EACH(thread, threads) {
		bool is_ordered = true;
		FOR_EACH(wait, &thread->waits) {
			wait->waker = wait->waker == thread_number(threads, thread) ? NO_THREAD
										    : if_followed(threads, wait->waker);
			is_ordered &= wait == thread->waits.items || wait[-1].end <= wait->end;
		}
		if (!is_ordered)
			VECTOR_SORT(&thread->waits, compare_ends, NULL);
		thread->parent = if_followed(threads, thread->parent);
		thread->leader = if_followed(threads, thread->leader);
	}
}

static const struct path_thread *exited_leader(const struct path_threads *threads, const struct path_thread *thread)
{
	const struct path_thread *leader = thread->leader ? thread_numbered(threads, thread->leader) : NULL;
	return thread->has_exited && leader && leader->has_exited ? leader : NULL;
}

uint64_t thread_killed_at(const struct path_threads *threads, const struct path_thread *thread)
{
	const struct path_thread *leader = exited_leader(threads, thread);
	return leader && thread->end > leader->end && thread->lively_until <= leader->end ? leader->end : 0;
}

uint32_t threads_last(const struct path_threads *threads, bool *is_guessed)
{
	uint64_t end = 0;
	FOR_EACH(thread, threads)
		end = MAX(end, thread->is_followed ? thread->end : 0);
	// The recording ends soon after the command, which is a process whose parent was not followed.
	const struct path_thread *last = NULL, *busiest = NULL;
	*is_guessed = false;
	FOR_EACH(thread, threads) {
		if (!thread->is_followed || end - thread->end > WAIT_TICK_NS)
			continue;
		*is_guessed |= !thread->was_born && !thread->has_exited;
		const struct path_thread *leader = exited_leader(threads, thread);
		if (leader && !leader->parent && (!last || thread->end > last->end))
			last = thread;
		if (!busiest ||
		    (COMPARE(busiest->has_exited, thread->has_exited) ?: COMPARE(thread->ran_ns, busiest->ran_ns)) > 0)
			busiest = thread;
	}
	*is_guessed |= !last;
	return busiest ? thread_number(threads, last ?: busiest) : NO_THREAD;
}

void threads_release(struct path_threads *threads)
{
	FOR_EACH(thread, threads) {
		VECTOR_RELEASE(&thread->waits);
		VECTOR_RELEASE(&thread->samples);
		VECTOR_RELEASE(&thread->running_times);
	}
	VECTOR_RELEASE(threads);
	SET_RELEASE(&threads->latest);
}
