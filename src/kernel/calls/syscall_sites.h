// What a thread waits on, as far as the registers tell with which it left the CPU. It may have run on since, so its
// descriptors and its memory say nothing.
#pragma once

#include "base/set.h"
#include "perfdata/sample.h"
#include "perfdata/wait_causes.h"

struct syscall_site {
	struct {
		uint64_t pid, pc;
	} key;
	/// -1 if the code does not tell.
	int64_t call;
};

/// x86-64 overwrites the register that holds a call's number, so that is read from the code. A zeroed one is empty.
struct syscall_sites {
	SET_OF(struct syscall_site);
};

/// Finds only locks and timers. The sites must be cleared when a process execs.
struct wait_object object_of_registers(struct syscall_sites *sites, pid_t pid, const struct registers *registers);
