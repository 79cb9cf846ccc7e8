// The dynamic symbols of a file, for one who reads the variables of a process that has it mapped.
#pragma once

#include "binary/binary.h"
#include "binary/elf/elf_file.h"

/// A zeroed one is empty. Its places count as offsets in the file's code do: a mapping's bias makes them addresses.
struct exports {
	struct elf_file *elf;
	uint64_t code_start, code_end;

	/// Private.
	struct elf_symbol_table table;
	uint64_t shift;
};

MUST_USE struct stint_error *exports_read(struct binary *binary, struct exports *exports);
void exports_release(struct exports *exports);

/// False if the file defines no such symbol.
MUST_USE bool exports_find(const struct exports *exports, const char *name, uint64_t *place);
