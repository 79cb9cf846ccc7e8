// The entries of .eh_frame and .debug_frame: each function has one (an FDE), which builds on a common one (a CIE).
// Only little-endian files are read.
#pragma once

#include "base/cursor.h"
#include "binary/cfi/cfi.h"

struct cfi_section {
	const uint8_t *bytes;
	/// Below 2 GiB, so that a place in it fits a rule's operand.
	size_t size;
	uint64_t address;
	/// It is .debug_frame, whose entries refer to each other in another way.
	bool is_debug;
	/// Addresses have 32 bits.
	bool is_narrow;
};

struct cfi_common {
	uint64_t code_unit;
	int64_t data_unit;
	uint8_t return_register, address_encoding;
	bool is_signal, has_augmentation;
	struct cursor instructions;
};

struct cfi_function {
	uint64_t start, size;
	struct cfi_common common;
	struct cursor instructions;
};

/// Reads an address in a DW_EH_PE_* encoding from a cursor over SECTION. One that we lack counts as an overrun.
uint64_t cfi_take_address(const struct cfi_section *section, struct cursor *cursor, uint8_t encoding);

/// Where the entry after the one at OFFSET starts. The size of the section if there is none.
size_t cfi_entry_after(const struct cfi_section *section, size_t offset);

/// False if the entry at OFFSET is damaged, or is not a function's.
MUST_USE bool cfi_function_at(const struct cfi_section *section, size_t offset, struct cfi_function *function);

/// The rows of one function, in one block from malloc(). Past damage, it has a row whose CFA is undefined.
struct cfi_rows {
	uint64_t size;
	size_t count;
	struct cfi_row *items;
	/// From the start of the function. They lie apart from their rows, so that a search reads little.
	uint32_t starts[];
};

/// Runs a function's instructions. NULL if there is no memory.
struct cfi_rows *cfi_rows_of(const struct cfi_section *section, const struct cfi_function *function);
