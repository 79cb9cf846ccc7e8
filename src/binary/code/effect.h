// What an instruction does to the flow of control, and to the registers through which frames are found.
//
// Registers have their DWARF numbers, and places in code are offsets in the file.
#pragma once

#include "binary/cfi/cfi_file.h"
#include "binary/code/zydis.h"

enum {
	NO_REGISTER = UINT8_MAX
};

/// Only whole words are followed.
struct move {
	enum move_kind {
		/// value = base + offset
		MOVE_ADD,
		/// value = offset
		MOVE_CONSTANT,
		/// value = the word at base + offset
		MOVE_LOAD,
		/// the word at base + offset = value, which may be NO_REGISTER
		MOVE_STORE,
	} kind;
	uint8_t value, base;
	int32_t offset;
};

struct effect {
	enum effect_flow {
		GOES_ON,
		/// To the target, or on.
		BRANCHES,
		JUMPS,
		/// To an address that was computed.
		JUMPS_ANYWHERE,
		/// To the function whose address is at a fixed place, as in the GOT.
		JUMPS_TO_FUNCTION,
		CALLS,
		CALLS_ANYWHERE,
		CALLS_KERNEL,
		RETURNS,
		TRAPS,
	} flow;
	uint8_t size;
	/// It fills the room before an aligned place.
	bool is_padding;
	/// On x86-64: it uses memory other than the stack and the thread's own block, which may be slow or absent.
	bool reaches_data;
	uint64_t target;
	/// In order. Then the registers in `clobbered` get values that are not followed.
	struct move moves[3];
	size_t move_count;
	uint64_t clobbered;
};

static inline void effect_add(struct effect *effect, enum move_kind kind, uint8_t value, uint8_t base, int32_t offset)
{
	effect->moves[effect->move_count++] = (struct move){ kind, value, base, offset };
}

/// Reads one binary's instructions, for one thread. Zero all but `binary`.
struct effect_reader {
	struct binary *binary;
	struct code_page page;
#ifdef ZYDIS_LIBRARY
	struct zydis zydis;
#endif
};

/// The code from OFFSET on: an instruction's worth, unless it ends before that.
struct cursor effect_reader_bytes(struct effect_reader *reader, uint64_t offset);

/// False if there is no instruction at OFFSET, or nothing to decode it with.
MUST_USE bool effect_at(struct effect_reader *reader, uint64_t offset, struct effect *effect);

/// The halves of effect_at(). EFFECT is zeroed.
MUST_USE bool effect_on_x86_64(struct effect_reader *reader, struct cursor code, uint64_t offset,
			       struct effect *effect);
void effect_on_arm64(uint32_t instruction, uint64_t offset, struct effect *effect);
