// The tables that the loader finds through a file's dynamic segment. It needs no sections, so they may be gone or
// wrong.
#pragma once

#include "binary/elf/elf_file.h"

/// Each stands for the section that would hold the table. Its size is 0 if there is none.
struct loader_tables {
	struct elf_section symbols, names, stub_relocations;
};

/// Fills in zeroed TABLES, as far as the file is sound.
void elf_find_loader_tables(const struct elf_file *elf, struct loader_tables *tables);
