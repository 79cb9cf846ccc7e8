// Counts and samples one part of itself, and leaves the rest out. It needs no root.
// cc -O2 measure_region.c $(pkg-config --cflags --libs libstint) && ./a.out && stint report
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <stint/stint.h>
#include <time.h>

static void check(struct stint_error *error)
{
	if (error) {
		const char *cure = stint_error_cure(error);
		fprintf(stderr, "%s. %s\n", stint_error_message(error), cure ? cure : "");
		exit(1);
	}
}

static inline __attribute__((always_inline)) void work_for(int milliseconds)
{
	struct timespec start, now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		for (volatile int i = 0; i < 100000; i++)
			continue;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000000LL + now.tv_nsec - start.tv_nsec < milliseconds * 1000000LL);
}

static __attribute__((noinline)) void warm_up(void)
{
	work_for(150);
}

static __attribute__((noinline)) void what_matters(void)
{
	work_for(100);
}

int main(void)
{
	struct stint_sampler_options options = { .size = sizeof(options), .frequency = 500 };
	struct stint_sampler *sampler;
	struct stint_counter *counter;
	// In this order, so that the sampler's own threads are not counted.
	check(stint_sampler_open("perf.data", &options, &sampler));
	check(stint_counter_open("task-clock,page-faults", NULL, &counter));

	warm_up();
	check(stint_sampler_start(sampler));
	check(stint_counter_start(counter));
	what_matters();
	check(stint_counter_stop(counter));
	check(stint_sampler_close(sampler));

	const struct stint_count *count;
	for (check(stint_counter_read(counter, &count)); count; count = count->next)
		printf("%s %" PRIu64 "\n", count->event, count->value);
	stint_counter_close(counter);
	return 0;
}
