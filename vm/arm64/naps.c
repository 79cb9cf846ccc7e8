// Runs steadily, and then in short bursts between sleeps. It prints the bursts' share of its CPU time, in percent.
//
// The kernel tunes a counter's period by the time that passes, so the bursts get most of the samples of cycles.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define RUN_INSTRUCTIONS(number)                                                       \
	do {                                                                           \
		long count = number;                                                   \
		__asm__ volatile("1: subs %0, %0, 2; b.ne 1b" : "+r"(count) : : "cc"); \
	} while (0)

static double cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void steady(void)
{
	RUN_INSTRUCTIONS(400000000);
}

__attribute__((noinline)) static void bursts(void)
{
	for (int i = 0; i < 1000; i++) {
		RUN_INSTRUCTIONS(100000);
		usleep(850);
	}
}

int main(void)
{
	steady();
	double before = cpu_seconds();
	bursts();
	printf("%.1f\n", 100 * (1 - before / cpu_seconds()));
	return 0;
}
