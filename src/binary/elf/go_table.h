// The table of functions that Go's runtime keeps for its own stack traces, and that stripping therefore leaves.
//
// It has had the layouts of Go 1.2, 1.16, 1.18 and 1.20. Frames' sizes are used from 1.18; older programs are unwound
// by their frame pointers. Go 1.19's systemstack has no frame, so its own caller is missing.
#pragma once

#include "binary/elf/elf_layout.h"
#include "binary/symbols.h"

/// A zeroed one is empty. Once read, any thread may search it.
struct go_table {
	char *section;
	/// From the table's start to the end of its section.
	struct cursor bytes;
	uint64_t address, count;
	/// Offsets in `bytes`: of the names, of the index of functions, of what that index counts from, and of the
	/// values that change along a function.
	uint64_t names, index, functions, values;
	uint32_t magic;
	/// The sizes of a pointer and of the smallest instruction.
	uint8_t word, step;
	/// Since 1.18 the index has 32-bit offsets from `text`. Before that it had addresses.
	bool relative;
	uint64_t text;
};

/// Whether Go's linker made the file.
bool is_go_program(const struct elf_file *elf);

/// It knows the layouts of Go 1.2, 1.16, 1.18 and 1.20. The table needs releasing after a failure too.
MUST_USE struct stint_error *go_table_read(const struct elf_file *elf, struct go_table *table);
void go_table_release(struct go_table *table);

/// Adds settled drafts by file offset.
MUST_USE struct stint_error *go_add_symbols(const struct elf_file *elf, const struct elf_layout *layout,
					    struct symbols *symbols);

struct go_frame {
	const char *function;
	/// How far the function has lowered the stack pointer by then.
	uint32_t size;
	/// A goroutine or a thread begins here.
	bool is_root;
	/// Somewhere it sets the stack pointer freely, so `size` means nothing.
	bool sets_stack_pointer;
};

/// False if no function has this link-time address, or the table is from before Go 1.18.
MUST_USE bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame);
