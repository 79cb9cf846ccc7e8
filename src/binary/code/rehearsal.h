// Runs code without its data, to learn what becomes of the registers with which it started.
#pragma once

#include "binary/code/effect.h"

enum {
	REHEARSED_REGISTERS = 32,
	MOST_LOADS = 2,
	MOST_STORES = 24,
};

/// What a register had at the start, plus the first offset. Then, LOADS times: the word there, plus the next offset.
/// A zeroed one is unknown.
struct derived {
	enum __attribute__((packed)) {
		FROM_ANYWHERE,
		FROM_REGISTER,
		FROM_CONSTANT
	} from;
	uint8_t number, loads;
	int32_t offsets[MOST_LOADS + 1];
};

struct rehearsal {
	uint64_t offset;
	struct derived registers[REHEARSED_REGISTERS];
	struct stored_word {
		struct derived address, value;
	} stores[MOST_STORES];
	size_t store_count;
};

/// What a machine's functions agree on.
struct convention {
	uint8_t stack_pointer, frame_pointer, return_register;
	/// The bytes that a call pushes.
	uint8_t pushed;
	/// A call leaves these registers as they were.
	uint64_t kept;
	/// Where a system call's number is, and those of exit and exit_group.
	uint8_t call_number, exits[2];
};

const struct convention *convention_of(struct binary *binary);

static inline bool is_register_plus_offset(struct derived value, uint8_t number)
{
	return value.from == FROM_REGISTER && value.number == number && !value.loads;
}

static inline bool is_unchanged(struct derived value, uint8_t number)
{
	return is_register_plus_offset(value, number) && !value.offsets[0];
}

static inline bool derived_equal(struct derived a, struct derived b)
{
	return a.from == b.from && a.number == b.number && a.loads == b.loads &&
	       !memcmp(a.offsets, b.offsets, sizeof(a.offsets));
}

struct derived derived_plus(struct derived value, int32_t offset);
struct derived rehearsal_load(const struct rehearsal *state, struct derived address);

enum rehearsal_end {
	REHEARSAL_ARRIVED,
	/// Every path ends in a trap or the thread's exit.
	REHEARSAL_NEVER,
	REHEARSAL_LOST,
};

/// Seeks a path from OFFSET to where the function leaves with a known stack pointer and return address. AFTER_CALL says
/// that a call ends at OFFSET. STATE gets what holds there, before the return address is popped.
enum rehearsal_end rehearse_to_return(struct binary *binary, uint64_t offset, bool after_call, struct rehearsal *state);

/// Seeks a path from the start of a function to the instruction that has the byte at GOAL.
enum rehearsal_end rehearse_to_place(struct binary *binary, uint64_t start, uint64_t goal, struct rehearsal *state);
