// The symbols of ELF files. Each function fills an empty table and seals it.
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/symbols.h"

/// By file offset, with PLT stubs. RUNTIME is the file that ran, and DEBUG has a fuller table. One may be NULL.
/// After a failure the table is sealed all the same, and holds what could be read.
MUST_USE struct stint_error *elf_symbols_of_program(const struct elf_file *runtime, const struct elf_file *debug,
						    struct symbols *symbols);

/// By run-time address, given that of the symbol REFERENCE. An ADDRESS of 0 means that the kernel did not move.
MUST_USE struct stint_error *elf_symbols_of_kernel(const struct elf_file *vmlinux, const char *reference,
						   uint64_t address, struct symbols *symbols);

/// By run-time address, for a module whose code was loaded at START.
MUST_USE struct stint_error *elf_symbols_of_module(const struct elf_file *module, uint64_t start,
						   struct symbols *symbols);
