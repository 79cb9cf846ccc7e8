/* Keeps two threads busy a few calls deep. Usage: busy_threads SECONDS, of CPU time each */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static double cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// NOLINTNEXTLINE(misc-no-recursion): it makes the call chain.
static __attribute__((noinline)) int descend(int depth)
{
	volatile int steps = depth ? descend(depth - 1) : 0;
	while (steps < 20000 * (depth + 1))
		steps++;
	return steps;
}

static void *burn(void *seconds)
{
	while (cpu_seconds() < *(double *)seconds)
		descend(20);
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	pthread_t other;
	if (pthread_create(&other, NULL, burn, &seconds))
		return 1;
	burn(&seconds);
	return pthread_join(other, NULL);
}
