// Rows for the code that toolchains leave out of the tables, but whose frames are known all the same: PLT stubs, a
// program's entry point, and the code through which arm64's signal handlers return.
#pragma once

#include "binary/binary.h"
#include "binary/cfi/cfi_table.h"

struct cfi_gap {
	uint64_t start, size;
	const struct cfi_row *row;
};

/// A zeroed one is empty.
struct cfi_gaps {
	struct cfi_gap items[8];
	size_t count;
	/// It holds even where the tables say otherwise.
	struct cfi_gap signal_return;
};

/// TABLE is the file's .eh_frame.
void cfi_gaps_find(const struct elf_file *elf, const struct cfi_table *table, const struct binary_identity *identity,
		   struct cfi_gaps *gaps);

static inline const struct cfi_row *cfi_gap_row(const struct cfi_gap *gap, uint64_t address)
{
	return address - gap->start < gap->size ? gap->row : NULL;
}
