// The memory that the recorder shares with the preload in each process of the command.
//
// It has many lanes, each a ring that one thread at a time writes to. A thread that is preempted or killed in the
// middle of a message so holds up no other. Messages have numbers, by which the recorder puts them in order again.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/// Holds the token in hexadecimal, and then the path by which to open the memory.
#define CHANNEL_VARIABLE "STINT_HEAP"

enum {
	LANES = 128,
	LANE_BYTES = 256 << 10,
	/// The rest is kept for frees, since one that is lost makes a false leak.
	LANE_BYTES_FOR_STACKS = LANE_BYTES / 4 * 3,
	MOST_COPIED_BYTES = 64000,
	/// The places that allocate are hashed into this many groups, and each is sampled by itself.
	SITE_GROUP_BITS = 7,
	SITE_GROUPS = 1 << SITE_GROUP_BITS,
	MOST_INTERVAL = 1 << 29,
};

// The stack pointer, the program counter and what a call preserves, as perf numbers them.
#ifdef __aarch64__
#define SAVED_REGISTER_MASK 0x1fff80000ULL
#define SAVED_STACK_POINTER 12
#else
#define SAVED_REGISTER_MASK 0xf001c2ULL
#define SAVED_STACK_POINTER 2
#endif
enum {
	SAVED_REGISTERS = __builtin_popcountll(SAVED_REGISTER_MASK),
	SAVED_PC = SAVED_STACK_POINTER + 1,
};

enum message_kind {
	/// Only its first two members are there. It fills a lane up to its end.
	MESSAGE_PADDING,
	MESSAGE_HELLO,
	/// `bytes` is the most that the process had resident.
	MESSAGE_GOODBYE,
	/// A struct message_stack follows these three.
	MESSAGE_ALLOCATED,
	MESSAGE_MAPPED,
	/// It counts only if what the thread is moving is ours.
	MESSAGE_REMAPPED,
	/// This one and the next are of a range if `bytes` is not 0, and else of a block. Both are sent beforehand,
	/// while no other thread can be given the address.
	MESSAGE_FREED,
	/// By realloc or mremap, which then ends with one of the next two.
	MESSAGE_MOVING,
	MESSAGE_MOVED,
	MESSAGE_STAYED,
	/// A message of kernel/bpf/python_probe.h follows, for the thread's next allocation.
	MESSAGE_PYTHON,
};

enum {
	/// HELLO: the program has a malloc of its own, which comes before ours.
	MESSAGE_OWN_MALLOC = 1 << 0,
	/// ALLOCATED: the caller is operator new, and the site is the caller of that.
	MESSAGE_THROUGH_NEW = 1 << 0,
	/// The stack goes on past the copy.
	MESSAGE_STACK_IS_CUT = 1 << 1,
};

struct message {
	/// With all that follows it. A multiple of 8.
	uint32_t size;
	uint16_t kind, flags;
	int32_t pid, tid;
	uint64_t number, time;
	uint64_t address, bytes;
};

struct message_stack {
	/// The bytes that the sample stands for, and the address to which the call returns.
	uint64_t weight, caller;
	uint64_t registers[SAVED_REGISTERS];
	uint8_t copy[];
};

struct lane_state {
	/// The thread that is writing, or 0.
	_Alignas(64) _Atomic int32_t writer;
	/// How many bytes were ever written, and how many of them may be written over.
	_Atomic uint64_t head, tail;
};

struct channel {
	uint64_t token, pid_namespace;
	/// 0 lets it follow the rate of allocation.
	uint32_t interval;
	uint32_t most_copied;
	int32_t clock;
	/// How long a thread waits for room while the recorder shows no sign of life.
	uint32_t patience_ms;
	_Atomic uint32_t is_sampling, is_closed;

	/// The recorder raises the first with each pass. While the second equals it, nobody waits for room.
	_Alignas(64) _Atomic uint64_t pulse, stalled_pulse;
	_Atomic uint64_t lost_allocations, lost_frees;

	_Alignas(64) _Atomic uint64_t next_number;
	/// When the samples so far will have been paid for: all of them, and those of each group.
	_Atomic uint64_t paid_at, group_paid_at[SITE_GROUPS];

	struct lane_state lanes[LANES];
	_Alignas(4096) uint8_t data[LANES][LANE_BYTES];
};
