// Calls a small function COUNT times, directly or through a pointer, and prints the nanoseconds that a call took.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile long sink;

__attribute__((noipa)) static long mix(long number)
{
	return number * 0x9e3779b9 >> 7;
}

__attribute__((noipa)) static long small(long number)
{
	return mix(number) + number;
}

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

int main(int count, char **words)
{
	if (count != 3) {
		fputs("usage: small_calls direct|pointer COUNT\n", stderr);
		return 2;
	}
	long (*volatile pointer)(long) = small;
	long calls = strtol(words[2], NULL, 10), sum = 0;
	double start = now_ns();
	if (!strcmp(words[1], "pointer"))
		for (long i = 0; i < calls; i++)
			sum += pointer(i);
	else
		for (long i = 0; i < calls; i++)
			sum += small(i);
	sink = sum;
	printf("%.1f\n", (now_ns() - start) / (double)calls);
	return 0;
}
