// The machine code of a function, from the build that ran.
#pragma once

#include "base/text.h"
#include "binary/binary.h"
#include "binary/elf/elf_layout.h"

enum {
	MOST_CODE_BYTES = 16 << 20
};

/// A zeroed one is empty.
struct code {
	struct text bytes;
	/// Of the first byte: where a file was linked, and where the kernel or generated code ran.
	uint64_t address;
	/// EM_X86_64 and so on.
	uint16_t machine;
	bool wide, big_endian;
	/// A runtime's function has lines of source, and no bytes.
	bool is_source;
	/// Of a program's file. Empty where offsets are addresses.
	struct elf_layout layout;
	/// When its file was last written, in nanoseconds since 1970, or 0.
	uint64_t modified_ns;
};

void code_release(struct code *code);

/// Keeps what it learns of the running kernel from one function to the next. A zeroed one is ready. One thread at a
/// time.
struct code_reader {
	struct running_kernel *kernel;
};

void code_reader_release(struct code_reader *reader);

/// Fills an empty CODE, which needs releasing even after a failure.
MUST_USE struct stint_error *code_read(struct code_reader *reader, struct binary *binary, const struct symbol *symbol,
				       struct code *code);

/// The symbol at an address that the code refers to, or NULL. INTO gets how far into the symbol that is.
const struct symbol *code_symbol_at(const struct code *code, struct binary *binary, uint64_t address, uint64_t *into);
