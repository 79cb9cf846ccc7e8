// Counts the events of its argument with the library, over 300 sleeps and 1000 page faults on each of two CPUs.
#define _GNU_SOURCE
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stint/stint.h>
#include <sys/mman.h>
#include <unistd.h>

static void work(const cpu_set_t *allowed)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int cpu = 0, used = 0; cpu < CPU_SETSIZE && used < 2; cpu++) {
		cpu_set_t one = { 0 };
		CPU_SET(cpu, &one);
		if (!CPU_ISSET(cpu, allowed) || sched_setaffinity(0, sizeof(one), &one))
			continue;
		used++;
		for (int i = 0; i < 300; i++)
			usleep(200);
		for (int i = 0; i < 1000; i++) {
			*(volatile char *)page = 1;
			madvise(page, 1, MADV_DONTNEED);
		}
	}
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;
	struct stint_counter *counter;
	const struct stint_count *count;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) || stint_counter_open(argv[1], NULL, &counter))
		return 1;
	work(&allowed);
	if (stint_counter_start(counter))
		return 1;
	work(&allowed);
	if (stint_counter_stop(counter))
		return 1;
	work(&allowed);
	if (stint_counter_read(counter, &count))
		return 1;
	for (; count; count = count->next)
		printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", count->event, count->value, count->enabled_ns,
		       count->running_ns);
	stint_counter_close(counter);
	return 0;
}
