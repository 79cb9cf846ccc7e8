#include "kernel/settings.h"

#include "unit.h"

static void a_list_of_cpus_is_sorted_without_repeats(void **state)
{
	SCOPED(cpu_list) list = { 0 };
	assert_ok(cpu_list_parse("8, 2-4 ,3-5,0", &list));
	const int expected[] = { 0, 2, 3, 4, 5, 8 };
	assert_int_equal(list.count, COUNT_OF(expected));
	assert_memory_equal(list.items, expected, sizeof(expected));
	assert_true(cpu_list_has(&list, 8));
	assert_false(cpu_list_has(&list, 1));
}

static void anything_else_is_no_list_of_cpus(void **state)
{
	static const char *const texts[] = { "", ",", "1,", "-1", "3-1", "1-", "1-2-3", "1 2", "x", "0-99999999999" };
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		SCOPED(cpu_list) list = { 0 };
		assert_fails_with(cpu_list_parse(texts[i], &list), "not a list of CPUs");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_of_cpus_is_sorted_without_repeats),
		cmocka_unit_test(anything_else_is_no_list_of_cpus),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
