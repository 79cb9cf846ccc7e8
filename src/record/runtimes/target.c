#include "record/runtimes/target.h"

#include "kernel/settings.h"

#include <fcntl.h>
#include <stdio.h>

int target_memory_open(int32_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool target_memory_read(int fd, uint64_t address, void *bytes, size_t size)
{
	return address <= INT64_MAX && pread(fd, bytes, size, (off_t)address) == (ssize_t)size;
}

const char *target_memory_cure(void)
{
	long scope = kernel_setting("yama/ptrace_scope", 0);
	if (scope == 1)
		return "Let stint start the program, or run it as root, or after `sysctl kernel.yama.ptrace_scope=0`.";
	return scope > 1 ? "Yama forbids it (kernel.yama.ptrace_scope)." : "That takes root or CAP_SYS_PTRACE.";
}
