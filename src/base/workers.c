#include "base/workers.h"

#include "base/clock.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

/// Waking a CPU that has gone idle takes longer than most waits between batches, above all in a virtual machine.
enum {
	LINGER_NS = 300000
};

/// A condition whose waiters stay awake for a little. The lock is held to light it and to await it.
struct beacon {
	pthread_cond_t condition;
	atomic_uint signals;
};

struct helper {
	struct workers *workers;
	pthread_t thread;
};

struct workers {
	/// Guards every field but `count`.
	pthread_mutex_t lock;
	struct beacon work_ready, work_done;
	unsigned count, started;
	bool closing;

	worker_task *task;
	void *context;
	size_t next, end, running;
	struct stint_error *error;
	size_t failed_task;
	void (*job)(void *context);
	void *job_context;
	/// The caller sets these two between batches, without the lock.
	worker_errand *errand;
	void *errand_context;
	bool is_on_errand;

	/// Indexed by worker; the first is the caller and has no thread.
	struct helper helpers[];
};

static void beacon_light(struct beacon *beacon)
{
	beacon->signals++;
	pthread_cond_broadcast(&beacon->condition);
}

static void beacon_await(struct beacon *beacon, pthread_mutex_t *lock)
{
	const unsigned signals = beacon->signals;
	const uint64_t end = clock_ns(CLOCK_MONOTONIC) + LINGER_NS;
	pthread_mutex_unlock(lock);
	while (beacon->signals == signals && clock_ns(CLOCK_MONOTONIC) < end)
		sched_yield();
	pthread_mutex_lock(lock);
	while (beacon->signals == signals)
		pthread_cond_wait(&beacon->condition, lock);
}

/// Called with the lock held.
static void run_tasks(struct workers *workers, unsigned worker)
{
	while (workers->next < workers->end) {
		size_t task = workers->next++;
		workers->running++;
		pthread_mutex_unlock(&workers->lock);
		struct stint_error *error = workers->task(workers->context, task, worker);
		pthread_mutex_lock(&workers->lock);
		workers->running--;
		if (error && (!workers->error || task < workers->failed_task)) {
			stint_error_free(workers->error);
			workers->error = TAKE(error);
			workers->failed_task = task;
			workers->end = workers->next;
		}
		stint_error_free(error);
	}
}

/// Likewise.
static void run_errand(struct workers *workers, unsigned worker)
{
	if (!workers->is_on_errand)
		return;
	worker_errand *errand = workers->errand;
	workers->running++;
	pthread_mutex_unlock(&workers->lock);
	errand(workers->errand_context, worker);
	pthread_mutex_lock(&workers->lock);
	workers->running--;
}

static void *serve(void *argument)
{
	struct helper *helper = argument;
	struct workers *workers = helper->workers;
	pthread_mutex_lock(&workers->lock);
	while (!workers->closing) {
		if (workers->job) {
			void (*job)(void *context) = TAKE(workers->job), *context = workers->job_context;
			pthread_mutex_unlock(&workers->lock);
			job(context);
			pthread_mutex_lock(&workers->lock);
			continue;
		}
		run_errand(workers, helper - workers->helpers);
		run_tasks(workers, helper - workers->helpers);
		if (!workers->running)
			beacon_light(&workers->work_done);
		beacon_await(&workers->work_ready, &workers->lock);
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure;
}

/// A thread that cannot start only makes the work slower.
static void start_helpers(struct workers *workers, size_t wanted)
{
	for (; workers->started < wanted; workers->started++) {
		struct helper *helper = &workers->helpers[workers->started];
		helper->workers = workers;
		if (thread_start(&helper->thread, serve, helper))
			break;
	}
}

struct stint_error *workers_new(unsigned count, struct workers **out)
{
	if (!count) {
		cpu_set_t cpus;
		count = sched_getaffinity(0, sizeof(cpus), &cpus) ? MOST_WORKERS : CPU_COUNT(&cpus);
	}
	count = MIN(count, MOST_WORKERS);
	struct workers *workers = calloc(1, sizeof(*workers) + count * sizeof(workers->helpers[0]));
	TRY_ALLOC(workers);
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->work_ready.condition, NULL);
	pthread_cond_init(&workers->work_done.condition, NULL);
	workers->count = count;
	workers->started = 1;
	*out = workers;
	return NULL;
}

void workers_free(struct workers *workers)
{
	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->closing = true;
	beacon_light(&workers->work_ready);
	pthread_mutex_unlock(&workers->lock);
	for (unsigned worker = 1; worker < workers->started; worker++)
		pthread_join(workers->helpers[worker].thread, NULL);
	free(workers);
}

unsigned workers_count(const struct workers *workers)
{
	return workers->count;
}

size_t workers_slice_size(const struct workers *workers, size_t items, size_t most)
{
	enum {
		SLICES_EACH = 6,
		FEWEST_ITEMS = 16
	};
	return MIN(most, MAX(items / SLICES_EACH / workers->count, FEWEST_ITEMS));
}

void workers_set_errand(struct workers *workers, worker_errand *errand, void *context)
{
	workers->errand = errand;
	workers->errand_context = context;
}

bool workers_lend(struct workers *workers, void (*job)(void *context), void *context)
{
	pthread_mutex_lock(&workers->lock);
	start_helpers(workers, MIN(2, workers->count));
	bool lent = workers->started > 1 && !workers->job;
	if (lent) {
		workers->job = job;
		workers->job_context = context;
		beacon_light(&workers->work_ready);
	}
	pthread_mutex_unlock(&workers->lock);
	return lent;
}

struct stint_error *workers_run(struct workers *workers, size_t count, worker_task *task, void *context)
{
	pthread_mutex_lock(&workers->lock);
	workers->task = task;
	workers->context = context;
	workers->next = 0;
	workers->end = count;
	if (count > 1) {
		start_helpers(workers, MIN(count, workers->count));
		beacon_light(&workers->work_ready);
	}
	workers->is_on_errand = workers->errand;
	run_errand(workers, 0);
	workers->is_on_errand = false;
	workers->errand = NULL;
	run_tasks(workers, 0);
	while (workers->running)
		beacon_await(&workers->work_done, &workers->lock);
	struct stint_error *error = TAKE(workers->error);
	pthread_mutex_unlock(&workers->lock);
	return error;
}
