/* Two threads, each with a counter of its own in one cache line. */
#include <pthread.h>
#include <stddef.h>

struct pair {
	volatile long left, right;
} __attribute__((aligned(64)));

struct pair counters = { 1, 1 }, zeroed;

void count_left(void)
{
	counters.left++;
}

void count_right_with_a_name_that_is_cut_short(void)
{
	counters.right++;
}

static void *work(void *unused)
{
	for (int i = 0; i < 100; i++)
		count_right_with_a_name_that_is_cut_short();
	return NULL;
}

int main(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, work, NULL))
		return 1;
	for (int i = 0; i < 100; i++)
		count_left();
	return pthread_join(thread, NULL);
}
