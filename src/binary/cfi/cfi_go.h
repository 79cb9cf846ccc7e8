// Rows for Go's code, from the table by which its runtime walks stacks.
#pragma once

#include "base/set.h"
#include "binary/cfi/cfi.h"
#include "binary/elf/go_table.h"

/// A zeroed one is empty. One thread at a time.
struct cfi_go {
	struct go_table table;
	/// Frames differ only in their size, and in whether they follow an interruption.
	SET(struct go_row {
		uint64_t key;
		const struct cfi_row *row;
	}) rows;
	struct arena memory;
};

/// CODE_GO with a ROW, CODE_DETOUR, or CODE_UNDESCRIBED, for a link-time address.
enum code_kind cfi_go_at(struct cfi_go *go, uint16_t machine, uint64_t address, const struct cfi_row **row);

void cfi_go_release(struct cfi_go *go);
