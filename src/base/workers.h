// A pool of threads that runs one batch of numbered tasks at a time. The caller is worker 0.
//
// A worker that has run out of tasks stays awake for 0.3 ms, since the next window is seldom further off than that.
#pragma once

#include "base/error.h"

#include <pthread.h>

enum {
	MOST_WORKERS = 256
};

/// As pthread_create(), with every signal blocked in the new thread: signals belong to the caller's threads.
MUST_USE int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

struct workers;

/// No two tasks run at once with the same WORKER, so it can index state that needs no lock.
typedef struct stint_error *worker_task(void *context, size_t task, unsigned worker);

/// A COUNT of 0 means one for each CPU that we may use. Threads start when a batch first needs them.
MUST_USE struct stint_error *workers_new(unsigned count, struct workers **out);
void workers_free(struct workers *workers);
DEFINE_OWNED(workers)

unsigned workers_count(const struct workers *workers);

/// Runs tasks 0 to COUNT - 1, begun in that order, and waits for them. After a failure no more are begun, and the
/// error of the earliest task is returned.
MUST_USE struct stint_error *workers_run(struct workers *workers, size_t count, worker_task *task, void *context);

/// How many items each task should take, up to MOST, so that no worker waits long for the others at the end.
size_t workers_slice_size(const struct workers *workers, size_t items, size_t most);

typedef void worker_errand(void *context, unsigned worker);

/// Gives the workers of the next batch something to do first. Worker 0 always does it, and the others only if they
/// arrive before that one has finished. NULL takes it back.
void workers_set_errand(struct workers *workers, worker_errand *errand, void *context);

/// Has one of the threads do a long job that nobody waits for here, and then join the batches again. False if there is
/// none to spare. A job that has begun holds up workers_free(), and one that has not is dropped.
bool workers_lend(struct workers *workers, void (*job)(void *context), void *context);
