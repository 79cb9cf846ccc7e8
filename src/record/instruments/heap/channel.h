// The memory that the recorder shares with the preload in each process of the command.
//
// It has many lanes, each a ring that one thread at a time writes to. A thread that is preempted or killed in the
// middle of a message so holds up no other. Messages have numbers, by which the recorder puts them in order again.
//
// If a lane is full its thread waits. Once the recorder has been still for 0.25 s, or 2 s with a fixed interval,
// samples are dropped and counted.
#pragma once

#include "kernel/heap_messages.h"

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

struct heap_message {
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

	/// The recorder raises the first as it works. While the second equals it, nobody waits for room.
	_Alignas(64) _Atomic uint64_t pulse, stalled_pulse;
	_Atomic uint64_t lost_allocations, lost_frees;

	_Alignas(64) _Atomic uint64_t next_number;
	/// When the samples so far will have been paid for: all of them, and those of each group.
	_Atomic uint64_t paid_at, group_paid_at[SITE_GROUPS];

	struct lane_state lanes[LANES];
	_Alignas(4096) uint8_t data[LANES][LANE_BYTES];
};
