/* Preloaded, it makes perf_event_open behave as on a poorer machine. PRETEND names which:
 *   5.4      refuses the attr bits that came later
 *   crowded  refuses a third event in a group, as a PMU with two counters would */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuses(const struct perf_event_attr *attr, int group_fd)
{
	static int members;
	const char *pretence = getenv("PRETEND");
	if (pretence && !strcmp(pretence, "crowded")) {
		members = group_fd < 0 ? 1 : members + 1;
		return members > 2;
	}
	return attr->build_id || attr->cgroup || attr->read_format >= PERF_FORMAT_LOST ||
	       attr->sample_type >= PERF_SAMPLE_AUX || (attr->inherit && attr->sample_type & PERF_SAMPLE_READ);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's is a reserved one.
long syscall(long number, ...)
{
	va_list list;
	va_start(list, number);
	void *first = va_arg(list, void *);
	long rest[5];
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && refuses(first, (int)rest[2])) {
		errno = EINVAL;
		return -1;
	}
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
