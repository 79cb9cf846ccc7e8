// Names for the stubs through which a program calls into libraries, on x86 and arm64.
//
// A stub is decoded for the GOT slot that it jumps through, and takes the name of the relocation that fills that slot.
// Unlike counting stubs, this holds for every linker and layout.
#pragma once

#include "binary/elf/elf_layout.h"
#include "binary/symbols.h"

/// Adds NAME@plt to settled drafts, and settles them again. EXPORTED is the file's .dynsym.
MUST_USE struct stint_error *plt_add_stubs(const struct elf_file *elf, const struct elf_symbol_table *exported,
					   const struct elf_layout *layout, struct symbols *symbols);

/// Likewise for a file without true sections, in all of whose code the stubs for these RELOCATIONS are sought.
MUST_USE struct stint_error *plt_add_loaded_stubs(const struct elf_file *elf, const struct elf_symbol_table *exported,
						  const struct elf_section *relocations,
						  const struct elf_layout *layout, struct symbols *symbols);
