/* Preloaded before mock_pmu.c, it gives the hardware events made-up counts, and groups the kernel's limits.
 * An event counts a number that follows from its attr: see count_of() here and in tests/makers.py.
 *   MOCK_COUNTERS  how many events a group may have, beside Intel's slots and their classes
 *   MOCK_LACKS     the config of an event that the PMU does not have
 *   MOCK_HALF      each group runs for half of the time, and counts half as much
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved ones.

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
	MOST_FDS = 1 << 13,
	MOST_MEMBERS = 64,
	SLOTS = 0x400,
};

/// By the leader's descriptor.
static struct {
	uint64_t counts[MOST_MEMBERS], config;
	int members, counters, is_read_as_group;
} groups[MOST_FDS];

static uint64_t count_of(const struct perf_event_attr *attr)
{
	uint64_t seed = attr->config + 3 * attr->config1 + 5ULL * attr->type + 7ULL * attr->exclude_user;
	return 2 * (500000 + seed * 0x9e3779b97f4a7c15 % 499979);
}

static long refuse(int number)
{
	errno = number;
	return -1;
}

static long open_event(const struct perf_event_attr *attr, long pid, long cpu, int group_fd, long flags)
{
	int is_class = attr->type == PERF_TYPE_RAW && (attr->config & ~0x700ULL) == 0x8000;
	int takes_counter = !is_class && attr->config != SLOTS;
	if (attr->config == strtoull(getenv("MOCK_LACKS") ?: "-1", NULL, 0))
		return refuse(ENOENT);
	if (is_class && (group_fd < 0 || groups[group_fd].config != SLOTS))
		return refuse(EINVAL);
	if (group_fd >= 0 &&
	    groups[group_fd].counters + takes_counter > strtol(getenv("MOCK_COUNTERS") ?: "8", NULL, 10))
		return refuse(EINVAL);
	long fd = NEXT(syscall)(SYS_perf_event_open, attr, pid, cpu, (long)group_fd, flags);
	if (fd < 0)
		return fd;
	if (fd >= MOST_FDS)
		abort();
	if (group_fd < 0) {
		group_fd = (int)fd;
		groups[fd].config = attr->config;
		groups[fd].is_read_as_group = !!(attr->read_format & PERF_FORMAT_GROUP);
	}
	groups[group_fd].counts[groups[group_fd].members++] = count_of(attr);
	groups[group_fd].counters += takes_counter;
	return fd;
}

long syscall(long number, ...)
{
	va_list list;
	va_start(list, number);
	const struct perf_event_attr *first = va_arg(list, void *);
	long rest[5];
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && first->type != PERF_TYPE_SOFTWARE)
		return open_event(first, rest[0], rest[1], (int)rest[2], rest[3]);
	return NEXT(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

ssize_t read(int fd, void *bytes, size_t size)
{
	ssize_t got = NEXT(read)(fd, bytes, size);
	if (got <= 0 || fd >= MOST_FDS || !groups[fd].members)
		return got;
	uint64_t *words = bytes, share = getenv("MOCK_HALF") ? 2 : 1;
	words[1] = 1000000000;
	words[2] = words[1] / share;
	for (int i = 0; i < groups[fd].members; i++)
		words[groups[fd].is_read_as_group ? 3 + 2 * i : 0] = groups[fd].counts[i] / share;
	return got;
}

int close(int fd)
{
	if (fd >= 0 && fd < MOST_FDS)
		groups[fd].members = groups[fd].counters = 0;
	return NEXT(close)(fd);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
