#include "kernel/sleepers.h"
#include "unit.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

/// On one CPU a child seldom runs before its parent waits for it.
static void a_process_that_has_yet_to_run_has_counts(void **state)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();
		if (!child)
			_exit(0);
		struct thread_counts counts;
		assert_true(thread_read_counts(child, child, &counts));
		assert_true(counts.arrivals || !counts.running_ns);
		assert_int_equal(waitpid(child, NULL, 0), child);
		assert_false(thread_read_counts(child, child, &counts));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_that_has_yet_to_run_has_counts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
