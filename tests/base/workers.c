#include "base/workers.h"
#include "unit.h"

enum {
	TASKS = 500,
	THREADS = 4,
	FIRST_TO_FAIL = 100
};

struct batch {
	struct workers *workers;
	size_t sums[THREADS];
	size_t order[TASKS];
	size_t done;
};

static struct stint_error *add_up(void *context, size_t task, unsigned worker)
{
	struct batch *batch = context;
	batch->sums[worker] += task + 1;
	return NULL;
}

static struct stint_error *take_a_turn(void *context, size_t task, unsigned worker)
{
	struct batch *batch = context;
	workers_await_turn(batch->workers, task);
	batch->order[batch->done++] = task;
	workers_pass_turn(batch->workers);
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

static void turns_come_in_the_order_of_the_tasks(void **state)
{
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(THREADS, &workers));
	struct batch batch = { .workers = workers };
	assert_ok(workers_run(workers, TASKS, take_a_turn, &batch));
	for (size_t task = 0; task < TASKS; task++)
		assert_int_equal(batch.order[task], task);
}

static void the_earliest_failure_is_the_one_returned(void **state)
{
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(THREADS, &workers));
	for (int round = 0; round < 20; round++)
		assert_fails_with(workers_run(workers, TASKS, fail_late, NULL), "task 100 failed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_task_of_each_batch_runs_once),
		cmocka_unit_test(turns_come_in_the_order_of_the_tasks),
		cmocka_unit_test(the_earliest_failure_is_the_one_returned),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
