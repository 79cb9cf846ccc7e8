#include "count/cpu_times.h"

#include "kernel/settings.h"

#include <stdio.h>

/// Reads COUNT numbers of ticks, after skipping some words.
static bool read_ticks(const char *text, unsigned skipped, uint64_t *times_ns, unsigned count)
{
	for (; skipped; skipped--) {
		text += strspn(text, " ");
		text += strcspn(text, " ");
	}
	for (unsigned i = 0; i < count; i++) {
		char *end;
		times_ns[i] = strtoull(text, &end, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
		if (end == text)
			return false;
		text = end;
	}
	return true;
}

static bool read_task(const char *line, bool with_children, struct cpu_times *times)
{
	// The name may hold anything. After it, utime is the twelfth field; stime, cutime and cstime follow.
	const char *after_name = line ? strrchr(line, ')') : NULL;
	uint64_t ns[4] = { 0 };
	if (!after_name || !read_ticks(after_name + 1, 11, ns, with_children ? 4 : 2))
		return false;
	*times = (struct cpu_times){ ns[0] + ns[2], ns[1] + ns[3] };
	return true;
}

bool cpu_times_of_process(pid_t pid, struct cpu_times *times)
{
	SCOPED(text) buffer = { 0 };
	return read_task(setting_text(&buffer, "/proc/%d/stat", pid), true, times);
}

bool cpu_times_of_thread(pid_t tid, struct cpu_times *times)
{
	SCOPED(text) buffer = { 0 };
	return read_task(setting_text(&buffer, "/proc/%d/task/%d/stat", tid, tid), false, times);
}

bool cpu_times_of_cpu(const char *statistics, int cpu, struct cpu_times *times)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IO_WAIT,
		INTERRUPTS,
		SOFT_INTERRUPTS,
		FIELD_COUNT
	};
	char heading[24];
	snprintf(heading, sizeof(heading), "\ncpu%d ", cpu);
	const char *line = strstr(statistics, heading);
	uint64_t ns[FIELD_COUNT];
	if (!line || !read_ticks(line, 1, ns, FIELD_COUNT))
		return false;
	*times = (struct cpu_times){ ns[USER] + ns[NICE], ns[SYSTEM] + ns[INTERRUPTS] + ns[SOFT_INTERRUPTS] };
	return true;
}
