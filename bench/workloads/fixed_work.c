/* Two threads do a fixed amount of work twenty calls deep, and the seconds that it took are printed.
 * Usage: fixed_work ROUNDS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// NOLINTNEXTLINE(misc-no-recursion): it makes the call chain.
static __attribute__((noinline)) unsigned long descend(int depth, unsigned long value)
{
	volatile char locals[200] = { 0 };
	if (depth)
		return descend(depth - 1, value) + locals[0];
	for (int i = 0; i < 500000; i++)
		value = (value ^ value >> 7) * 0x9e3779b97f4a7c15;
	return value;
}

static void *work(void *rounds)
{
	volatile unsigned long value = 1;
	for (long left = *(long *)rounds; left; left--)
		value = descend(20, value);
	return NULL;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
	double start = seconds();
	pthread_t other;
	if (pthread_create(&other, NULL, work, &rounds))
		return 1;
	work(&rounds);
	return pthread_join(other, NULL) || printf("%f\n", seconds() - start) < 0;
}
