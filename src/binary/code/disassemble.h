// Machine code to instructions: by Zydis for x86, and by an objdump process for other machines.
//
// Zydis is loaded when first needed, so that it costs other commands nothing.
#pragma once

#include "base/arena.h"
#include "binary/code/code.h"

struct instruction {
	uint64_t address;
	uint32_t size;
	enum instruction_flow {
		FLOW_ONWARD,
		/// With or without a condition.
		FLOW_JUMP,
		FLOW_CALL,
	} flow;
	/// The address that it names, or 0. For a jump or a call it is where that goes, and `text` ends with it.
	uint64_t reference;
	/// Printable ASCII.
	const char *text;
};

/// A zeroed one is empty.
struct instructions {
	VECTOR_OF(struct instruction);
	struct arena texts;
};

void instructions_release(struct instructions *instructions);

struct disassembly_options {
	/// Intel's syntax for x86, not AT&T's.
	bool intel;
	/// Unless NULL, the program to run for every machine.
	const char *objdump;
};

/// Fills an empty list, in the order of addresses. Bytes that are no instruction become "(bad)".
MUST_USE struct stint_error *disassemble(const struct code *code, const struct disassembly_options *options,
					 struct instructions *out);

/// For this folder: the ways to disassemble, and what they share.
MUST_USE struct stint_error *disassemble_by_objdump(const struct code *code, const struct disassembly_options *options,
						    struct instructions *out);

/// Adds an instruction with a copy of its text, whose operands are put in a column.
MUST_USE struct stint_error *instructions_add(struct instructions *instructions, struct instruction instruction);
