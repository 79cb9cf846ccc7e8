/* Preloaded, it gives a machine without a PMU two kinds of core, each with one CPU. Cycles are then nanoseconds, and
 * any other hardware event is a page fault.
 *   MOCK_DEVICES   a folder that stands for /sys/bus/event_source/devices
 *   MOCK_KINDS     the type and the CPU of each kind, as in "8:0 9:1"
 *   MOCK_OLD_ARM   as before Linux 6.6: no type in the config's upper half, and the first PMU that fits takes an event
 *   MOCK_ONLY_COUNTS  the counters raise no interrupts, so they cannot sample
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved ones.

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define DEVICES "/sys/bus/event_source/devices"

static const char *redirected(const char *path, char room[PATH_MAX])
{
	if (strncmp(path, DEVICES, strlen(DEVICES)) != 0)
		return path;
	snprintf(room, PATH_MAX, "%s%s", getenv("MOCK_DEVICES"), path + strlen(DEVICES));
	return room;
}

DIR *opendir(const char *path)
{
	return NEXT(opendir)(redirected(path, (char[PATH_MAX]){ 0 }));
}

int access(const char *path, int mode)
{
	return NEXT(access)(redirected(path, (char[PATH_MAX]){ 0 }), mode);
}

int stat64(const char *path, struct stat64 *status)
{
	return NEXT(stat64)(redirected(path, (char[PATH_MAX]){ 0 }), status);
}

int open64(const char *path, int flags, ...)
{
	va_list list;
	va_start(list, flags);
	mode_t mode = va_arg(list, mode_t);
	va_end(list);
	return NEXT(open64)(redirected(path, (char[PATH_MAX]){ 0 }), flags, mode);
}

/// The CPU of the first kind that has this type and this CPU, where 0 and -1 stand for any. -1 if there is none.
static long cpu_of_kind(unsigned long type, long cpu)
{
	for (char *at = getenv("MOCK_KINDS"); at && *at;) {
		unsigned long own_type = strtoul(at, &at, 10);
		long own_cpu = strtol(at + 1, &at, 10);
		if ((!type || type == own_type) && (cpu < 0 || cpu == own_cpu))
			return own_cpu;
	}
	return -1;
}

static long open_event(struct perf_event_attr attr, long pid, long cpu, long group_fd, long flags)
{
	int generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
	if (generic || attr.type == PERF_TYPE_RAW || attr.type >= PERF_TYPE_MAX) {
		unsigned long type = generic ? attr.config >> PERF_PMU_TYPE_SHIFT : attr.type;
		cpu = cpu_of_kind(type, (int)cpu);
		if (cpu < 0 || (generic && type && getenv("MOCK_OLD_ARM"))) {
			errno = ENOENT;
			return -1;
		}
		if (attr.sample_period && getenv("MOCK_ONLY_COUNTS")) {
			errno = EOPNOTSUPP;
			return -1;
		}
		int is_time = attr.type == PERF_TYPE_HARDWARE && !(unsigned)attr.config;
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = is_time ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
	}
	return NEXT(syscall)(SYS_perf_event_open, &attr, pid, cpu, group_fd, flags);
}

long syscall(long number, ...)
{
	va_list list;
	va_start(list, number);
	const struct perf_event_attr *first = va_arg(list, void *);
	long second = va_arg(list, long), third = va_arg(list, long), fourth = va_arg(list, long);
	long fifth = va_arg(list, long), sixth = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event(*first, second, third, fourth, fifth);
	return NEXT(syscall)(number, first, second, third, fourth, fifth, sixth);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
