#include "base/words.h"
#include "base/workers.h"
#include "unit.h"

static void a_count_that_wraps_is_an_overrun(void **state)
{
	const uint64_t record[] = { (1ULL << 61) + 1, 0x401000 }; // The count times 8 wraps to 8.
	struct cursor body = cursor_over(record, sizeof(record));
	assert_null(cursor_take(&body, cursor_u64(&body), sizeof(uint64_t)));
	assert_true(body.overrun);
	assert_int_equal(cursor_u64(&body), 0);
}

static void a_string_without_its_end_is_an_overrun(void **state)
{
	struct cursor body = cursor_over("ab\0cd", 5);
	assert_string_equal(cursor_string(&body), "ab");
	assert_string_equal(cursor_string(&body), "");
	assert_true(body.overrun);
}

struct pair {
	uint64_t key, value;
};

static void a_set_agrees_with_an_array_under_random_changes(void **state)
{
	enum {
		KEYS = 500
	};
	uint64_t expected[KEYS] = { 0 }, seed = 1;
	SET(struct pair) set = { 0 };
	for (uint64_t step = 1; step < 100000; step++) {
		uint64_t key = next_random(&seed) % KEYS;
		struct pair *pair = SET_FIND(&set, key << 12);
		assert_int_equal(pair ? pair->value : 0, expected[key]);
		if (pair && next_random(&seed) % 2) {
			SET_REMOVE(&set, pair);
			expected[key] = 0;
		} else {
			SET_ADD(&set, key << 12)->value = expected[key] = step;
		}
	}
	SET_RELEASE(&set);
}

static void equal_texts_are_interned_once(void **state)
{
	SCOPED(strings) strings = { 0 };
	const char *name = strings_intern(&strings, "main", 4);
	assert_ptr_equal(strings_intern(&strings, "mainly", 4), name);
	assert_string_equal(strings_intern(&strings, "main", 3), "mai");
}

struct queue {
	struct workers *workers;
	size_t order[1000], count;
};

static struct stint_error *take_a_turn(void *context, size_t task, unsigned worker)
{
	struct queue *queue = context;
	workers_await_turn(queue->workers, task);
	queue->order[queue->count++] = task;
	workers_pass_turn(queue->workers);
	return task >= 900 ? error_new(STINT_ERROR_SYSTEM, "task %zu", task) : NULL;
}

static void tasks_take_turns_and_the_earliest_error_wins(void **state)
{
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(8, &workers));
	struct queue queue = { workers };
	assert_fails_with(workers_run(workers, COUNT_OF(queue.order), take_a_turn, &queue), "task 900");
	assert_true(queue.count > 900);
	for (size_t i = 0; i < queue.count; i++)
		assert_int_equal(queue.order[i], i);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_count_that_wraps_is_an_overrun),
		cmocka_unit_test(a_string_without_its_end_is_an_overrun),
		cmocka_unit_test(a_set_agrees_with_an_array_under_random_changes),
		cmocka_unit_test(equal_texts_are_interned_once),
		cmocka_unit_test(tasks_take_turns_and_the_earliest_error_wins),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
