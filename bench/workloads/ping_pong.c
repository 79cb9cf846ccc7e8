// Two processes pass a byte back and forth through pipes, as fast as they can. It prints the nanoseconds a round took.
// usage: ping_pong SECONDS CPU CPU
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void move_to(const char *cpu)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(strtoul(cpu, NULL, 10), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		abort();
}

__attribute__((noinline)) static void pong(int in, int out)
{
	for (char byte; read(in, &byte, 1) == 1;)
		if (write(out, &byte, 1) != 1)
			abort();
}

__attribute__((noinline)) static void ping(int in, int out, long rounds)
{
	for (char byte = 0; rounds--;)
		if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
			abort();
}

int main(int argc, char **argv)
{
	enum {
		ROUNDS_A_LOOK = 1000
	};
	int there[2], back[2];
	if (argc != 4 || pipe(there) || pipe(back))
		return 2;
	if (!fork()) {
		move_to(argv[3]);
		close(there[1]);
		pong(there[0], back[1]);
		return 0;
	}
	move_to(argv[2]);
	double start = now(), end = start + strtod(argv[1], NULL), rounds = 0;
	do {
		ping(back[0], there[1], ROUNDS_A_LOOK);
		rounds += ROUNDS_A_LOOK;
	} while (now() < end);
	printf("%.0f\n", (now() - start) / rounds * 1e9);
	close(there[1]);
	wait(NULL);
	return 0;
}
