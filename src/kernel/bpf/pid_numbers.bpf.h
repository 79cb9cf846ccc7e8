// A task's number in the pid namespace of the program's owner.
#pragma once

#include "kernel/bpf/kernel_types.bpf.h"

enum {
	MOST_NAMESPACE_LEVELS = 32
};

/// 0 if the task is outside the namespace.
static __s32 number_in(__u32 namespace, struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	unsigned deepest = BPF_CORE_READ(pid, level);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	for (unsigned level = 0; level <= deepest && level <= MOST_NAMESPACE_LEVELS; level++) {
		const struct upid *number = (const void *)(numbers + (size_t)level * bpf_core_type_size(struct upid));
		if (BPF_CORE_READ(number, ns, ns.inum) == namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}
