// What the list measures: it runs in burn(), sleeps in cool_down(), fails to open a file, and leaks 12,345 bytes.
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>

#define SITE __attribute__((noinline))

static void *volatile kept;

SITE static void burn(int rounds)
{
	static volatile unsigned sum;
	for (int i = 0; i < rounds; i++)
		sum = sum * 3 + 1;
}

SITE static void cool_down(void)
{
	if (nanosleep(&(struct timespec){ .tv_nsec = 100000000 }, NULL))
		abort();
}

SITE static void leak(void)
{
	kept = malloc(12345);
}

int main(void)
{
	// In an emulator whose host is busy, CPU time passes while nothing runs. So the work has a least amount too.
	for (volatile int turn = 0, rounds = 1000000; turn < 30 || clock() < CLOCKS_PER_SEC / 5; turn++)
		burn(rounds);
	cool_down();
	leak();
	return open("/no/such/file", O_RDONLY | O_CLOEXEC) >= 0;
}
