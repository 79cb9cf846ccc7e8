// Call frame information: for each place in a binary's code, how to get the caller's registers from the callee's.
//
// A binary's tables are read when first wanted, and a function's instructions are run once, into flat rows that live as
// long as the store. Any thread may ask. Registers have their DWARF numbers.
#pragma once

#include "binary/binary.h"

enum {
	X86_64_FRAME_POINTER = 6,
	X86_64_STACK_POINTER = 7,
	X86_64_PC = 16,
	I386_STACK_POINTER = 4,
	I386_FRAME_POINTER = 5,
	I386_PC = 8,
	ARM64_FRAME_POINTER = 29,
	ARM64_LINK_REGISTER = 30,
	ARM64_STACK_POINTER = 31,
	ARM64_PC = 32,
	/// Rules for the registers from here on are dropped: no frame is found through a vector register.
	CFI_REGISTERS = 33,
};

/// The CFA is the caller's stack pointer at the call. A register without a rule keeps its value.
enum cfi_rule_kind {
	CFI_SAME,
	CFI_UNDEFINED,
	/// The value is stored at the CFA plus the operand.
	CFI_AT_OFFSET,
	/// The value is the CFA plus the operand. The CFA's own rule adds it to a register instead.
	CFI_IS_OFFSET,
	/// The operand is the register that has the value.
	CFI_IN_REGISTER,
	/// The operand says where, among the row's `expressions`, is one that gives the value's address, or the value.
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

struct cfi_rule {
	uint8_t kind, number;
	uint16_t expression_size;
	int32_t operand;
};

struct cfi_row {
	/// The register that has the return address once the rules are applied.
	uint8_t return_register;
	uint8_t rule_count;
	/// The "caller" was interrupted by a signal, so its address is not a return address.
	bool is_signal;
	/// Nothing called this code: it is where a thread begins.
	bool is_root;
	struct cfi_rule cfa;
	/// In rising order of register.
	const struct cfi_rule *rules;
	const uint8_t *expressions;
};

/// Recordings store these numbers, and those of rules.
enum code_kind {
	/// The place holds no instructions.
	CODE_NONE,
	/// Its file was not found, or is for another machine.
	CODE_UNKNOWN,
	/// It is generated, or was built without tables.
	CODE_UNDESCRIBED,
	CODE_DESCRIBED,
	/// It is generated, and its jitdump has a table.
	CODE_DUMPED,
	/// It is described, by Go's own table. Every such frame that makes calls keeps the frame pointer.
	CODE_GO,
	/// Go's runtime moves to another stack here for a while, and only the frame pointer leads back.
	CODE_DETOUR,
};

/// What is at OFFSET, for code of an EM_* machine. ROW gets NULL unless it is described.
enum code_kind binary_cfi_at(struct binary *binary, uint16_t machine, uint64_t offset, const struct cfi_row **row);

/// How many bytes before a place, and from it on, have the same row.
struct cfi_reach {
	uint64_t before, after;
};

/// By .eh_frame. It is zero where that has no row.
struct cfi_reach binary_cfi_reach(struct binary *binary, uint64_t offset);

/// The offsets of the function that covers OFFSET, by .eh_frame.
MUST_USE bool binary_cfi_function(struct binary *binary, uint64_t offset, uint64_t *start, uint64_t *end);

/// The EM_* machine of a file whose instructions can be read, or EM_NONE. Of 32-bit x86 only the tables are.
uint16_t binary_cfi_machine(struct binary *binary);

/// Whether OFFSET is known to be outside its sections of code, though it may be in their segment.
bool binary_has_data_at(struct binary *binary, uint64_t offset);

/// Whether OFFSET is in the PLT.
bool binary_has_stub_at(struct binary *binary, uint64_t offset);

/// For code that no table describes: the row that its instructions imply, or NULL. AT_RETURN says that OFFSET is the
/// last byte of a call. Code can mislead, so believe the row only if it leads to a return address.
const struct cfi_row *binary_inferred_row(struct binary *binary, uint64_t offset, bool at_return);

/// The row's rule for a register, or NULL if that keeps its value.
static inline const struct cfi_rule *cfi_rule_for(const struct cfi_row *row, uint8_t number)
{
	for (size_t i = 0; i < row->rule_count; i++)
		if (row->rules[i].number == number)
			return &row->rules[i];
	return NULL;
}
