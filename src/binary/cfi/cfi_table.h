// One section of call frame information, with an index of its functions. Once read, any thread may search it.
#pragma once

#include "base/vector.h"
#include "binary/cfi/cfi_entry.h"
#include "binary/elf/elf_file.h"

#include <stdatomic.h>

struct indexed_function {
	uint64_t start;
	/// Where its entry is in the section.
	uint64_t entry;
};

/// A zeroed one is empty.
struct cfi_table {
	struct cfi_section section;
	/// Sorted by start.
	VECTOR(struct indexed_function) functions;
	/// For each function, once it was wanted.
	struct cfi_rows *_Atomic *rows;
};

/// Each fills an empty table, which stays empty if the file has no such section, and needs releasing after a failure.
MUST_USE struct stint_error *cfi_table_of_eh_frame(const struct elf_file *elf, struct cfi_table *table);
MUST_USE struct stint_error *cfi_table_of_debug_frame(const struct elf_file *elf, struct cfi_table *table);
/// Takes over the bytes of the section, which are from malloc().
MUST_USE struct stint_error *cfi_table_of_section(struct cfi_section section, struct cfi_table *table);
void cfi_table_release(struct cfi_table *table);

/// The row for a link-time address, or NULL.
const struct cfi_row *cfi_table_row_around(const struct cfi_table *table, uint64_t address, struct cfi_reach *reach);

static inline const struct cfi_row *cfi_table_row(const struct cfi_table *table, uint64_t address)
{
	struct cfi_reach reach;
	return cfi_table_row_around(table, address, &reach);
}

/// The link-time addresses of the function that covers ADDRESS.
MUST_USE bool cfi_table_function(const struct cfi_table *table, uint64_t address, uint64_t *start, uint64_t *end);

/// The start of the first function after ADDRESS, or UINT64_MAX.
uint64_t cfi_table_next_function(const struct cfi_table *table, uint64_t address);
