// One frame's registers, over the copy of the stack that a sample holds, and the ways to get from it to its caller.
#pragma once

#include "base/cursor.h"
#include "binary/cfi/cfi.h"
#include "machine/stack_ends.h"

enum {
	/// Expressions also read arm64's vector length, which is register 46.
	FRAME_REGISTERS = 47
};

struct architecture {
	/// EM_X86_64, EM_386 or EM_AARCH64.
	uint16_t machine;
	uint8_t frame_pointer, stack_pointer, pc, word_bytes;
};

struct stack_frame {
	const struct architecture *architecture;
	/// By DWARF number. `known` has a bit for each that is.
	uint64_t registers[FRAME_REGISTERS], known;
	/// The code was stopped at the pc, by the sample or by a signal. Otherwise the pc is a return address.
	bool was_interrupted;
	/// It was found through its callee's frame pointer, and not by a table.
	bool is_guessed;

	const uint8_t *stack;
	uint64_t stack_start, stack_size;
	/// A read has failed for being outside the copy.
	bool left_copy;
};

static inline bool frame_register(const struct stack_frame *frame, uint64_t number, uint64_t *value)
{
	if (number >= FRAME_REGISTERS || !(frame->known & BIT(number)))
		return false;
	*value = frame->registers[number];
	return true;
}

/// Reads a word of the stack.
static inline bool frame_read(struct stack_frame *frame, uint64_t address, uint64_t *value)
{
	uint64_t into = address - frame->stack_start;
	if (UNLIKELY(into >= frame->stack_size || frame->stack_size - into < frame->architecture->word_bytes)) {
		frame->left_copy = true;
		return false;
	}
	*value = LIKELY(frame->architecture->word_bytes == sizeof(*value)) ? load_u64(frame->stack + into)
									   : load_u32(frame->stack + into);
	return true;
}

/// Evaluates the DWARF expression of one of a row's rules, starting with CFA on its stack unless that is NULL.
MUST_USE bool frame_evaluate(struct stack_frame *frame, const struct cfi_row *row, const struct cfi_rule *rule,
			     const uint64_t *cfa, uint64_t *value);

/// The whole of nearly every row of x86-64, as far as a walk needs it until it meets another kind: the return address
/// is just below the CFA, and the CFA is an offset from the stack pointer or the frame pointer.
struct plain_step {
	/// 0 if the row is not of that kind.
	uint32_t cfa_offset;
	/// How far below the CFA the frame pointer is saved, or 0 if it is not.
	uint16_t pointer_depth;
	bool from_pointer;
} __attribute__((packed));

struct plain_step plain_step_of(const struct cfi_row *row);

/// Each turns the frame into its caller, or fails and leaves it unusable.
MUST_USE bool frame_step_by_row(struct stack_frame *frame, const struct cfi_row *row);
MUST_USE bool frame_step_by_pointer(struct stack_frame *frame);
