// Moves between the first two CPUs that it may use. Each word of the command line is one step:
//
//   small=N   on the second CPU, takes N page faults in on_small_core()
//   big=N     on the first, in on_big_core()
//   moves=N   goes to the other CPU N times
//   naps=N    sleeps N times; orphan=N does that in a grandchild that nobody reaps, and thread=N in a thread
//   usage     prints the switches that the kernel has counted for this process
//   map       maps 0x70000 bytes of code for a moment
//   stop      stops its parent, and go lets that go on
//   serve     see steps.h
#define _GNU_SOURCE
#include "steps.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static int cpus[2], place;

static void move_to(int index)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpus[place = index], &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static inline __attribute__((always_inline)) void take_faults(long count)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (count--) {
		*(volatile char *)page = 1;
		madvise(page, 1, MADV_DONTNEED);
		for (volatile int turn = 0; turn < 10000; turn++)
			continue;
	}
}

static void on_small_core(long count)
{
	move_to(1);
	take_faults(count);
}

static void on_big_core(long count)
{
	move_to(0);
	take_faults(count);
}

static void *nap(void *count)
{
	for (long left = *(long *)count; left; left--) {
		// A short sleep may be over before it begins.
		struct rusage before, after;
		getrusage(RUSAGE_THREAD, &before);
		do {
			usleep(1);
			getrusage(RUSAGE_THREAD, &after);
		} while (after.ru_nvcsw == before.ru_nvcsw);
	}
	return NULL;
}

static void nap_in_orphan(long count)
{
	int ends[2];
	if (pipe(ends))
		exit(1);
	if (!fork())
		_exit(!fork() && nap(&count));
	close(ends[1]);
	exit((int)read(ends[0], &count, 1));
}

static void step(const char *word)
{
	long count = strtol(word + strcspn(word, "0123456789"), NULL, 10);
	pthread_t thread;
	struct rusage usage;
	if (!strncmp(word, "small=", 6))
		on_small_core(count);
	else if (!strncmp(word, "big=", 4))
		on_big_core(count);
	else if (!strncmp(word, "moves=", 6))
		while (count--)
			move_to(!place);
	else if (!strncmp(word, "naps=", 5))
		nap(&count);
	else if (!strncmp(word, "orphan=", 7))
		nap_in_orphan(count);
	else if (!strncmp(word, "thread=", 7) && !pthread_create(&thread, NULL, nap, &count))
		pthread_join(thread, NULL);
	else if (!strncmp(word, "usage", 5) && !getrusage(RUSAGE_SELF, &usage))
		printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
	else if (!strncmp(word, "map", 3))
		munmap(mmap(NULL, 0x70000, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0x70000);
	else if (!strncmp(word, "stop", 4) || !strncmp(word, "go", 2))
		kill(getppid(), *word == 's' ? SIGSTOP : SIGCONT);
	else
		exit(2);
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	move_to(0);
	take_steps(argv + 1, step);
	return 0;
}
