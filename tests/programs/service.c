// The `./program` of the manual. Each request is parsed, waits for a slow store, and is answered.
// With an argument it serves until it is killed.
#include <stdio.h>
#include <time.h>

#define APART __attribute__((noinline, noclone, no_icf))

#ifndef TOKENS
#define TOKENS 3
#endif

enum {
	REQUESTS = 10,
	STEPS = 100000,
	SLICE_NS = 3000000,
	STORE_NS = 20000000
};

static volatile unsigned long hash;

static long cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static APART void checksum(void)
{
	for (long end = cpu_ns() + SLICE_NS; cpu_ns() < end;)
		for (int i = 0; i < STEPS; i++)
			hash = hash * 31 + i;
}

static APART void parse(void)
{
	for (int token = 0; token < TOKENS; token++)
		checksum();
}

static APART void fetch(void)
{
	if (nanosleep(&(struct timespec){ .tv_nsec = STORE_NS }, NULL))
		perror("nanosleep");
}

static APART void reply(void)
{
	checksum();
}

int main(int argc, char **argv)
{
	(void)argv;
	for (int request = 0; argc > 1 || request < REQUESTS; request++) {
		parse();
		fetch();
		reply();
	}
	return 0;
}
