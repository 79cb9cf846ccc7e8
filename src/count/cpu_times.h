// CPU time as /proc accounts it, for the events user_time and system_time. It moves in clock ticks.
//
// An attached task that ends may lose its last 20 ms. A CPU's system time includes interrupts.
#pragma once

#include "base/macros.h"

#include <sys/types.h>

struct cpu_times {
	uint64_t user_ns, system_ns;
};

/// Each gives false if its subject has gone. A process's times include those of the children that it has reaped.
bool cpu_times_of_process(pid_t pid, struct cpu_times *times);
bool cpu_times_of_thread(pid_t tid, struct cpu_times *times);

/// STATISTICS is the text of /proc/stat.
bool cpu_times_of_cpu(const char *statistics, int cpu, struct cpu_times *times);
