// What the BPF program on system calls shares with us. Both sides include this.
#pragma once

#include "kernel/bpf/wait_probe.h"
#include "perfdata/traced_syscalls.h"

enum {
	SYSCALL_BUCKETS = 1 << 13,
	SYSCALL_BUCKET_THREADS = 8,
	/// A call that finds no room among the sums is sent by itself.
	SYSCALL_SUMS = 1 << 13,
	/// The plan for higher numbers, and for 32-bit calls.
	OTHER_SYSCALLS = CALL_NUMBERS - 1,
	MOST_DESCRIBED_ARGUMENTS = 2,
	/// A key of a sum has the thread's serial, then the generation, the call's number and the errno.
	SUM_SERIAL_SHIFT = 32,
	SUM_GENERATION_SHIFT = 28,
	SUM_NUMBER_SHIFT = 12,
	SUM_GENERATIONS = 16,
};

struct syscall_plan {
	__u8 is_wanted, never_returns, execs, argument_count;
	/// The arguments that are descriptors, plus 1.
	__u8 described[MOST_DESCRIBED_ARGUMENTS];
	/// An enum syscall_detail_kind for each argument that is a pointer, and whether there is any.
	__u8 details[SYSCALL_ARGUMENTS], has_details;
};

enum syscall_phase {
	/// It has left no call yet, since we came.
	PHASE_UNSEEN,
	PHASE_OUTSIDE,
	PHASE_IN_CALL,
	/// In one that is not wanted, or on its way out of the one that made it.
	PHASE_IN_OTHER,
};

struct syscall_thread {
	/// On the kernel's monotonic clock.
	__u64 start;
	__u32 phase, number;
	/// No other thread has had it. Sums whose serial no thread has any more are ours to take.
	__u32 serial;
	/// In our namespace.
	__s32 pid, tid;
	__u64 arguments[SYSCALL_ARGUMENTS];
	/// The keys of the descriptions, as they were at the start.
	__u64 files[MOST_DESCRIBED_ARGUMENTS];
};

/// As struct probe_bucket.
struct syscall_bucket {
	__u64 tasks[SYSCALL_BUCKET_THREADS];
	__u32 zero;
	struct syscall_thread threads[SYSCALL_BUCKET_THREADS];
};

/// Only its thread writes to it. We zero it before we free its key.
struct syscall_sum {
	__u64 count, total_ns, least_ns, most_ns, squares[2];
	__s32 pid, tid;
	__u32 classes[DURATION_CLASSES];
};

/// The one entry of a map that we have mapped.
struct syscall_shared {
	__u8 is_on, sums, sends, only_failures, watches_all, follows_births, has_seeds, has_cpu_filter;
	/// The command is still a copy of us.
	__u8 awaits_exec;
	__u32 namespace, cgroups, most_bytes, generation, serials;
	__u64 least_ns;
	/// A task that was born later has only the number of a seed. We set it to 1 once the program
	/// sees births, and that puts the time in its place.
	__u64 seeded_at;
	/// How many calls found no room in a ring, and how often a thread found none in its bucket.
	__u64 lost, untracked;
	struct syscall_plan plans[CALL_NUMBERS];
	__u8 cpus[PROBE_MOST_CPUS / 8];
	__u64 sum_keys[SYSCALL_SUMS];
};

/// A key of the map `seeds` is a thread's or a process's number.
enum seed_kind {
	SEED_THREAD = 1,
	SEED_PROCESS,
	/// A process that is never watched.
	SEED_SPARED,
};
