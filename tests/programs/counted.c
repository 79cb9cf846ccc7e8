// Workloads whose counts are known. Each word of the command line is one step:
//
//   faults=N   touches N new pages
//   thread=N   does the same in a new thread, and child=N in a new process
//   writes=N   writes `watched` N times
//   closes=N   calls close(-1) N times, and close(-2) once
//   burn=N     uses N milliseconds of CPU time in user space
//   serve      see steps.h
#define _GNU_SOURCE
#include "steps.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

volatile long watched = 1;

static void *touch_pages(void *count)
{
	long page = sysconf(_SC_PAGESIZE), size = *(long *)count * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (long at = 0; at < size; at += page)
		((volatile char *)memory)[at] = 1;
	munmap(memory, size);
	return NULL;
}

static long cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void step(const char *word)
{
	long count = strtol(strchrnul(word, '=') + !!strchr(word, '='), NULL, 10);
	if (!strncmp(word, "faults=", 7)) {
		touch_pages(&count);
	} else if (!strncmp(word, "thread=", 7)) {
		pthread_t thread;
		pthread_create(&thread, NULL, touch_pages, &count);
		pthread_join(thread, NULL);
	} else if (!strncmp(word, "child=", 6)) {
		if (!fork())
			_exit(touch_pages(&count) != NULL);
		wait(NULL);
	} else if (!strncmp(word, "writes=", 7)) {
		while (count--)
			watched = count;
	} else if (!strncmp(word, "closes=", 7)) {
		while (count--)
			close(-1);
		close(-2);
	} else if (!strncmp(word, "burn=", 5)) {
		for (long end = cpu_ms() + count; cpu_ms() < end;)
			for (volatile int turn = 0; turn < 100000; turn++)
				continue;
	} else {
		exit(2);
	}
}

int main(int argc, char **argv)
{
	take_steps(argv + 1, step);
	return 0;
}
