#include "base/workers.h"
#include "unit.h"

#include <semaphore.h>

enum {
	TASKS = 500,
	THREADS = 4,
	FIRST_TO_FAIL = 100
};

struct batch {
	size_t sums[THREADS];
};

static struct stint_error *add_up(void *context, size_t task, unsigned worker)
{
	struct batch *batch = context;
	batch->sums[worker] += task + 1;
	return NULL;
}

static struct stint_error *fail_late(void *context, size_t task, unsigned worker)
{
	return task < FIRST_TO_FAIL ? NULL : error_new(STINT_ERROR_USAGE, "task %zu failed", task);
}

static void each_task_of_each_batch_runs_once(void **state)
{
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(THREADS, &workers));
	for (size_t count = 0; count <= TASKS; count += 50) {
		struct batch batch = { 0 };
		assert_ok(workers_run(workers, count, add_up, &batch));
		size_t sum = 0;
		for (unsigned worker = 0; worker < THREADS; worker++)
			sum += batch.sums[worker];
		assert_int_equal(sum, count * (count + 1) / 2);
	}
}

static void the_earliest_failure_is_the_one_returned(void **state)
{
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(THREADS, &workers));
	for (int round = 0; round < 20; round++)
		assert_fails_with(workers_run(workers, TASKS, fail_late, NULL), "task 100 failed");
}

struct job {
	sem_t begun, may_end;
	unsigned runs;
};

static void wait_to_end(void *context)
{
	struct job *job = context;
	sem_post(&job->begun);
	sem_wait(&job->may_end);
	job->runs++;
}

static void begin_job(struct workers *workers, struct job *job)
{
	sem_init(&job->begun, 0, 0);
	sem_init(&job->may_end, 0, 0);
	assert_true(workers_lend(workers, wait_to_end, job));
	sem_wait(&job->begun);
}

/// A batch of two of these ends only if two workers take part.
static struct stint_error *meet(void *barrier, size_t task, unsigned worker)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

static void batches_go_on_without_a_lent_thread_which_then_joins_them_again(void **state)
{
	struct job job = { 0 };
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(2, &workers));
	begin_job(workers, &job);
	struct batch batch = { 0 };
	assert_ok(workers_run(workers, TASKS, add_up, &batch));
	assert_int_equal(batch.sums[0], TASKS * (TASKS + 1) / 2);

	sem_post(&job.may_end);
	pthread_barrier_t barrier;
	pthread_barrier_init(&barrier, NULL, 2);
	assert_ok(workers_run(workers, 2, meet, &barrier));
	assert_int_equal(job.runs, 1);
}

static void one_job_may_wait_for_a_thread_and_freeing_waits_for_one_that_has_begun(void **state)
{
	struct job first = { 0 }, second = { 0 };
	struct workers *workers;
	assert_ok(workers_new(2, &workers));
	begin_job(workers, &first);
	sem_init(&second.begun, 0, 0);
	sem_init(&second.may_end, 0, 1);
	assert_true(workers_lend(workers, wait_to_end, &second));
	assert_false(workers_lend(workers, wait_to_end, &first));
	sem_post(&first.may_end);
	sem_wait(&second.begun);
	workers_free(workers);
	assert_int_equal(first.runs, 1);
	assert_int_equal(second.runs, 1);
}

static void a_lone_worker_is_not_lent(void **state)
{
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(1, &workers));
	assert_false(workers_lend(workers, wait_to_end, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_task_of_each_batch_runs_once),
		cmocka_unit_test(the_earliest_failure_is_the_one_returned),
		cmocka_unit_test(batches_go_on_without_a_lent_thread_which_then_joins_them_again),
		cmocka_unit_test(one_job_may_wait_for_a_thread_and_freeing_waits_for_one_that_has_begun),
		cmocka_unit_test(a_lone_worker_is_not_lent),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
