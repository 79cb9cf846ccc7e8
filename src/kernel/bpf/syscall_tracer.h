// Our side of the BPF program on system calls (syscall_probe.h). Closing it leaves nothing in the kernel.
#pragma once

#include "kernel/bpf/syscall_probe.h"
#include "kernel/calls/syscall_choice.h"
#include "kernel/rings.h"

struct syscall_tracer {
	struct syscall_shared *shared;
	struct syscall_bucket *buckets;
	/// NULL unless it sums.
	struct syscall_sum *sums;
	struct syscall_table *table;
	/// An array for one program of tp_btf/sys_exit, which then runs after each call that is sent.
	int frame_readers;
	/// One for each CPU, and the ids of their events.
	VECTOR(struct ring) rings;
	VECTOR(uint64_t) ids;

	struct bpf_object *object;
	VECTOR(struct bpf_link *) links;
};

/// Fails with the cause and the cure if this user, kernel or build cannot run the program.
MUST_USE struct stint_error *syscall_tracer_check(void);

/// The samples in the rings are as ATTR says. RING_BYTES may be 0. The program starts switched off.
MUST_USE struct stint_error *syscall_tracer_new(const struct syscall_options *options, const struct target *target,
						const struct perf_event_attr *attr, size_t ring_bytes,
						struct syscall_tracer **out);
void syscall_tracer_free(struct syscall_tracer *tracer);
DEFINE_OWNED(syscall_tracer)

/// How often the kernel did not run the program, since it was running on that CPU already.
uint64_t syscall_tracer_skips(const struct syscall_tracer *tracer);
