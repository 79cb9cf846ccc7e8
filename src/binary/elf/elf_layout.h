// Where a program's link-time addresses are in its file, which is how a recording refers to them.
#pragma once

#include "base/vector.h"
#include "binary/elf/elf_file.h"

/// The loaded segments. A zeroed one is empty.
struct elf_layout {
	VECTOR_OF(struct elf_segment);
	/// Their offsets are those in the file that ran. Less this, they are those in the file at hand.
	uint64_t shift;
};

/// ELF has the code that ran or, failing that, is its debug file.
MUST_USE struct stint_error *elf_layout_of(const struct elf_file *elf, struct elf_layout *layout);
void elf_layout_release(struct elf_layout *layout);

/// The segment that holds ADDRESS, or NULL. The file offset is ADDRESS - its address + its offset.
const struct elf_segment *elf_layout_segment_at(const struct elf_layout *layout, uint64_t address);
