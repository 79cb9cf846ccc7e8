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

struct timespec64 {
	__s64 tv_sec;
} RELOCATED;

enum special_kfunc_type {
	KF_bpf_rdonly_cast
};

extern void *bpf_rdonly_cast(void *address, __u32 type) __ksym __weak;

/// 0 if it cannot be read. From Linux 6.2 this is one load, where the helper takes four calls.
static __always_inline __u64 kernel_word(const void *address)
{
	if (bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast))
		return ((struct timespec64 *)bpf_rdonly_cast((void *)address,
							     bpf_core_type_id_kernel(struct timespec64)))
			->tv_sec;
	__u64 word;
	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

/// For a number or a pointer, in a struct whose address the verifier takes for a number.
#define READ_FIELD(pointer, field) ((__typeof__((pointer)->field))kernel_word(&(pointer)->field))

#define MAP(name, kind, key_type, value_type, count, flags) \
	struct {                                            \
		__uint(type, kind);                         \
		__uint(key_size, sizeof(key_type));         \
		__uint(value_size, sizeof(value_type));     \
		__uint(max_entries, count);                 \
		__uint(map_flags, flags);                   \
	} name SEC(".maps")
