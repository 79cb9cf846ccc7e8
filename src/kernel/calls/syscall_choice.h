// What the -e of `stint trace` chooses: system calls by name or glob, and events.
#pragma once

#include "event/event.h"
#include "kernel/calls/signatures.h"
#include "kernel/tasks.h"

/// A zeroed one chooses every call.
struct syscall_choice {
	VECTOR(struct syscall_pattern {
		char *glob;
		bool excludes;
	}) patterns;
};

/// What is wanted of system calls. A zeroed one wants nothing.
struct syscall_options {
	/// Each call by itself, if it passes the two filters; and the sums of all, in the kernel.
	bool sends, sums;
	bool only_failures, has_kernel_frames;
	uint64_t least_ns;
	/// How many of the bytes that are read or written are kept.
	unsigned most_bytes;
	struct syscall_choice choice;
	/// Processes that are left out.
	struct pid_list spared;
};

/// Takes a list such as `open*,close,sched:sched_switch`. A `!` excludes the calls from there to the end of the list.
/// `file` stands for the calls that take a path. After a failure some of the words may have been taken.
MUST_USE struct stint_error *syscall_choice_parse(struct syscall_choice *choice, const struct syscall_table *table,
						  const char *text, struct event_list *events);

bool syscall_is_chosen(const struct syscall_choice *choice, const struct syscall *call);

/// Fails if it names calls, and the table has none of them.
MUST_USE struct stint_error *syscall_choice_check(const struct syscall_choice *choice,
						  const struct syscall_table *table);

void syscall_choice_release(struct syscall_choice *choice);
