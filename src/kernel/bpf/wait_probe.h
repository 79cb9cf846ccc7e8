// What the BPF program on the scheduler shares with us. Both sides include this.
//
// The program walks a stack by rules that we have taught it, one for each return address. Where it lacks one, it has
// the kernel send a copy of the stack instead. We unwind that and teach the rules, so a stack is copied only while it
// is new. The stack of a thread that wakes another is taken in the same way.
//
// A stack with a signal frame or Python's is always copied. Waits of 1 ms or more are sent one by one. Shorter ones are
// summed in a map that is emptied 25 times a second; while it is full they are sent too, and with no room there either
// they keep only their time.
#pragma once

#include "kernel/bpf/call_subject.h"

enum {
	/// Threads are spread over the buckets by chance, so one may overflow when a quarter of all the room is used.
	PROBE_BUCKETS = 1 << 14,
	PROBE_BUCKET_THREADS = 8,
	PROBE_MOST_THREADS = PROBE_BUCKETS * PROBE_BUCKET_THREADS / 4,
	PROBE_MOST_SUMS = 1 << 13,
	PROBE_MOST_CGROUPS = 32,
	PROBE_MOST_CPUS = 1 << 13,
	/// Deeper stacks are always copied.
	PROBE_MOST_FRAMES = 256,
	PROBE_MOST_KERNEL_FRAMES = 64,
	/// The lengths of short waits are counted by powers of two, of which the first holds all below 2 << 9 ns.
	PROBE_LENGTH_CLASSES = 11,
	PROBE_LEAST_LENGTH_BIT = 9,
	PROBE_NAME_BYTES = 16,
	PROBE_RULE_BITS = 15,
	PROBE_SEEN_BITS = 16,
	/// In a bucket, in place of a name: the thread has ended, and there was no room to say so. We clear it.
	PROBE_TASK_ENDED = 1,
};

/// A stack is one of these, or the hash of its frames with PROBE_STACK_WALKED, or else the number of a waker's copy.
/// That is in the copy's RAW field too.
enum {
	PROBE_STACK_NONE,
	/// A waiter's.
	PROBE_STACK_COPIED,
	/// A waker's, for which there was no room.
	PROBE_STACK_LOST,
};

#define PROBE_STACK_WALKED (1ULL << 63)

enum probe_waker_kind {
	PROBE_WAKER_UNKNOWN,
	PROBE_WAKER_THREAD,
	PROBE_WAKER_TIMER,
	PROBE_WAKER_INTERRUPT,
};

struct probe_waker {
	/// Only a thread that we watch has these.
	__u64 stack, kernel_stack;
	__s32 pid, tid;
	__u32 kind;
	/// The kernel's number of a soft interrupt, plus 1.
	__u32 soft_interrupt;
	/// A thread's or a device's. It may fill the array.
	__u64 name[PROBE_NAME_BYTES / sizeof(__u64)];
};

enum probe_state {
	PROBE_RUNNING,
	PROBE_BLOCKED,
	PROBE_PREEMPTED,
};

/// Waits that are alike in all this are summed. The ids are those of our namespace.
struct probe_wait {
	__u64 stack, cgroup;
	/// When the first of a thread's short waits began, which follow it within `epoch_ns` and with no long one
	/// between.
	__u64 epoch;
	__s32 pid, tid, cpu;
	__u32 state;
	/// The waker fills these in. They mean nothing unless the thread was blocked, and has been woken.
	__u64 kernel_stack;
	struct probe_waker waker;
	/// Zero unless it was blocked.
	struct call_subject subject;
};

/// The system call or fault in which a thread last blocked, for as long as the thread may still be in that.
struct probe_call {
	/// Made of its registers, or 0.
	__u64 signature;
	/// How long it has been blocked in all, and when the last of those waits ended.
	__u64 blocked_ns, end;
};

/// Times are on the kernel's monotonic clock.
struct probe_thread {
	struct probe_wait wait;
	/// When its state began. While it is blocked, `woken` is 0 until it is put in a CPU's queue.
	__u64 since, woken;
	/// When its waker began that.
	__u64 waking;
	struct probe_call call;
	/// The stack with which it began to exit.
	__u64 last_stack;
	/// The kernel's count of its CPU time at its last switch, and how much more that is than our times say.
	__u64 run_time;
	__s64 run_time_owed;
	/// Of all its life: waits that found no room, and time that was taken from its CPU. By enum probe_state,
	/// less 1.
	__u64 untold[2];
	/// When it last came to a CPU before it began to exit.
	__u64 last_arrival;
	/// The kernel's own number, which changes if the thread execs in its leader's place.
	__s32 global_tid;
	/// Its state began before we came.
	__u32 is_early;
};

/// An array of these is a hash table that costs a switch no call into the kernel, and that we can read as it is.
struct probe_bucket {
	/// A name for each task, or 0.
	__u64 tasks[PROBE_BUCKET_THREADS];
	__u32 zero;
	struct probe_thread threads[PROBE_BUCKET_THREADS];
};

struct probe_sum {
	__u64 blocked_ns, runnable_ns, count, last_end, last_waking;
	/// Of a single wait: how long its system call had been blocked before.
	__u64 earlier_ns;
};

struct probe_lengths {
	__u32 count, longest_ns;
};

struct probe_summed {
	struct probe_wait wait;
	struct probe_sum sum;
	struct probe_lengths blocked[PROBE_LENGTH_CLASSES], runnable[PROBE_LENGTH_CLASSES];
};

/// A hash table, again without calls into the kernel. The program fills one of two while we empty the other.
struct probe_sums {
	/// The hash of each `wait`, or 0.
	__u64 keys[PROBE_MOST_SUMS];
	struct probe_summed items[PROBE_MOST_SUMS];
};

enum probe_message_kind {
	PROBE_WAIT_ENDED,
	PROBE_THREAD_ENDED,
	PROBE_NEW_STACK,
	/// The system call of the wait that ended at `last_end`, which had the length `blocked_ns`, has blocked again.
	PROBE_CALL_GOES_ON,
};

/// The RAW field of a sample. For a new stack, `depth` addresses follow: from the leaf, and those of callers in
/// user space less 1.
struct probe_message {
	__u32 kind, depth;
	/// The epoch of one wait is its start. That of a thread which has ended is its `last_arrival`.
	struct probe_wait wait;
	/// Its count is 0 for a wait that began before we came.
	struct probe_sum sum;
	__u64 untold[2];
};

enum probe_rule_kind {
	PROBE_RULE_ROOT,
	PROBE_RULE_FROM_SP,
	PROBE_RULE_FROM_BP,
	/// As from BP, but by guess, so that a pointer of 0 ends the stack.
	PROBE_RULE_GUESSED,
};

struct probe_rule {
	/// From probe_rule_tag(), or 0.
	__u64 tag;
	/// The caller's stack pointer is this far above the register that `kind` names.
	__u32 frame_bytes;
	/// How far below that its BP was saved, or 0 if it is unchanged.
	__u16 saved_bp;
	__u16 kind;
};

/// The one entry of a map that we have mapped.
struct probe_shared {
	/// Waits that last this long are sent one by one.
	__u64 least_ns_apart, epoch_ns;
	/// No sum holds time from both sides of this moment, which is set before it comes.
	__u64 cut;
	/// When we came, and what keeps the hashes of stacks from being foreseen.
	__u64 start, secret;
	/// Which of the tables of sums is to be filled.
	__u32 open_sums;
	/// The inode of our pid namespace, or 0 for the first one.
	__u32 namespace;
	/// With `watches_all`, a thread needs no seed. Then it may have to be in one of `cgroups` cgroups.
	__u32 cgroups;
	__u8 watches_all, follows_births, has_cpu_filter, records_cpus, records_cgroups, records_kernel;
	__u8 cpus[PROBE_MOST_CPUS / 8];

	/// How many seeds have not been seen yet.
	__u64 seeds;
	/// How often a wait was sent since the sums were full, a wait was lost, and a thread found no room.
	__u64 unsummed, lost, untracked;
	/// How often PROBE_TASK_ENDED was set.
	__u64 untold_ends;
	/// How many waits began at a switch for which the kernel did not run the program.
	__u64 unseen;
	__u64 waker_copies;
	/// Our pid if all are watched, and how many of our stacks were to be copied since the last pass.
	__s32 own_pid;
	__u32 own_copies;
	/// Stacks whose frames were sent, by their hash.
	__u64 seen[1 << PROBE_SEEN_BITS];
	struct probe_rule rules[1 << PROBE_RULE_BITS][2];
};

/// Only some waits are tracked, so a thread that seems to run may not.
static inline int probe_is_filtered(const struct probe_shared *shared)
{
	return shared->has_cpu_filter || shared->cgroups;
}

static inline __u64 probe_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/// Its low bits choose among the `rules`.
static inline __u64 probe_rule_tag(__s32 pid, __u64 address)
{
	return probe_mix((__u64)pid * 0xd6e8feb86659fd93ULL, address);
}
