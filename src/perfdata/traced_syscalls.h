// What `stint trace` stores of system calls: the RAW fields of two events' samples. The BPF program includes this too.
//
// Both are bpf-output events, so stock perf lists their samples. All is in the recorder's byte order, at any alignment.
#pragma once

#include <linux/types.h>

/// A sample for each call, made at its end by the thread itself, with the stack if that was asked for.
#define SYSCALLS_EVENT "syscalls"
/// What the recorder tells of a thread: its sums, and a call that it is still in.
#define SYSCALL_NOTES_EVENT "syscall-notes"

enum {
	SYSCALL_ARGUMENTS = 6,
	/// In a number: it is of the 32-bit table.
	SYSCALL_IS_COMPAT = 0x8000,
	MOST_ERRNO = 4095,
};

enum syscall_state {
	SYSCALL_RETURNED,
	/// As exit_group does. It is told at its start.
	SYSCALL_NEVER_RETURNS,
	/// It began before the tracing, so it has no duration.
	SYSCALL_BEGAN_EARLIER,
	/// Its duration is that so far, and it is told again if it returns.
	SYSCALL_UNFINISHED,
	/// It is no call, but a struct stored_syscall_sum.
	SYSCALL_SUM,
};

/// Only `argument_count` arguments are stored. Details follow them, up to `size`.
struct stored_syscall {
	__u8 state, argument_count;
	__u16 number;
	__u16 size;
	/// It is in a sum too.
	__u16 is_summed;
	__u64 duration_ns;
	__s64 result;
	__u64 arguments[SYSCALL_ARGUMENTS];
};

/// What an argument stood for or pointed to.
enum syscall_detail_kind {
	DETAIL_OF_NOTHING,
	/// The head of a struct description (kernel/bpf/call_subject.h) up to `protocol`, then its text or a pipe's
	/// inode.
	DETAIL_OF_DESCRIPTOR,
	/// With its NUL.
	DETAIL_OF_STRING,
	/// A struct sockaddr whose length is the next argument, and one whose length that points to.
	DETAIL_OF_ADDRESS,
	DETAIL_OF_RETURNED_ADDRESS,
	/// As many as the result says, or the first of them.
	DETAIL_OF_BYTES,
	DETAIL_OF_TIME,
	/// These two are filled in by a call that succeeds.
	DETAIL_OF_TWO_INTS,
	DETAIL_OF_STATUS,
	/// Each with its NUL.
	DETAIL_OF_COMMAND_LINE,
	/// As long as the result says.
	DETAIL_OF_RETURNED_PATH,
	/// What a descriptor stands for, in words and with a NUL.
	DETAIL_OF_NAME,
};

enum {
	DESCRIPTOR_HEAD_BYTES = 12,
	MOST_DETAIL_BYTES = 4096,
	MOST_ADDRESS_BYTES = 128,
};

/// Its bytes follow.
struct stored_detail {
	__u8 kind, argument;
	__u16 size;
};

enum {
	/// Durations are counted in 16 classes for each power of two, in steps of 8 ns up to 256 ns.
	DURATION_STEP_BITS = 3,
	DURATION_CLASS_BITS = 4,
	/// The last holds all from about 17 seconds.
	DURATION_CLASSES = 28 << DURATION_CLASS_BITS,
};

/// A thread's calls of one number that had one outcome. A struct stored_class follows for each class that has any.
struct stored_syscall_sum {
	__u8 state, unused;
	__u16 number;
	/// 0, or the errno.
	__u16 error;
	__u16 class_count;
	__u64 count, total_ns, least_ns, most_ns;
	/// The sum of the squares of the durations: its lower and upper half.
	__u64 squares[2];
};

struct stored_class {
	__u32 index, count;
};

static inline __u32 syscall_error(__s64 result)
{
	return result < 0 && result >= -MOST_ERRNO ? -result : 0;
}
