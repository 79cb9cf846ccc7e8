// What our BPF program needs of the kernel: a few of its types, and a way to declare maps.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

// The few fields that we read. libbpf finds their places in the running kernel.
#define RELOCATED __attribute__((preserve_access_index))

struct ns_common {
	unsigned inum;
} RELOCATED;

struct pid_namespace {
	struct ns_common ns;
} RELOCATED;

struct upid {
	int nr;
	struct pid_namespace *ns;
} RELOCATED;

struct pid {
	unsigned level;
	struct upid numbers[1];
} RELOCATED;

struct sched_entity {
	__u64 sum_exec_runtime;
} RELOCATED;

struct thread_info {
	unsigned long flags;
} RELOCATED;

/// Not every kernel counts these.
struct task_io_accounting {
	__u64 syscr, syscw;
} RELOCATED;

struct irqaction {
	const char *name;
} RELOCATED;

struct task_struct {
	struct thread_info thread_info;
	struct task_io_accounting ioac;
	struct mm_struct *mm;
	char comm[16];
	unsigned __state, flags; // NOLINT(*-reserved-identifier,cert-dcl*)
	int pid, tgid;
	void *stack;
	struct sched_entity se;
	struct task_struct *group_leader;
	struct pid *thread_pid;
} RELOCATED;

struct pt_regs {
	unsigned long bp, bx, di, si, dx, orig_ax, ip, sp;
} RELOCATED;

enum {
	TASK_IS_EXITING = 0x4,
	TASK_IS_KERNEL = 0x00200000,
	TASK_STATE_UNINTERRUPTIBLE = 0x2,
	TASK_STATE_DEAD = 0x80,
};

#define MAP(name, kind, key_type, value_type, count, flags) \
	struct {                                            \
		__uint(type, kind);                         \
		__uint(key_size, sizeof(key_type));         \
		__uint(value_size, sizeof(value_type));     \
		__uint(max_entries, count);                 \
		__uint(map_flags, flags);                   \
	} name SEC(".maps")
