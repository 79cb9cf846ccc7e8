// All the call frame information of one binary, for this folder alone.
#pragma once

#include "base/set.h"
#include "binary/cfi/cfi_gaps.h"
#include "binary/cfi/cfi_go.h"
#include "binary/elf/elf_layout.h"

#include <pthread.h>

enum {
	CODE_PAGE_BYTES = 40 << 10,
	MOST_INSTRUCTION_BYTES = 15,
};

/// A piece of a file's code.
struct code_page {
	/// Its offset in the file.
	uint64_t key;
	const uint8_t *bytes;
	size_t size;
	/// It is one function of a jitdump, and what lies beside it there did not in memory.
	bool is_function;
};

/// Zero it, and set up the lock.
struct cfi_file {
	/// Held while a part loads. A part does not change once it is marked as loaded.
	pthread_mutex_t lock;
	atomic_bool is_loaded, is_debug_frame_loaded;

	/// EM_NONE if there is no file that we can unwind through.
	uint16_t machine;
	struct elf_layout layout;
	/// The addresses that its sections of code span. They are equal if it lists none.
	uint64_t code_start, code_end;
	struct cfi_table eh_frame;
	struct cfi_gaps gaps;
	/// Its rows are made under the lock.
	struct cfi_go go;
	/// Looked for only when something is missing from the others, since it may be in a debug file.
	struct cfi_table debug_frame;
	/// It is a program that has its C library inside.
	bool is_static;

	/// The lock guards these: the code that was wanted so far, and the rows that were inferred from it.
	SET(struct code_page) pages;
	SET(struct inferred_row {
		uint64_t key;
		const struct cfi_row *row;
	}) inferred;
	/// Of a jitdump's functions, by the offsets of their code.
	SET(struct dumped_table {
		uint64_t key;
		struct cfi_table table;
		/// From an offset to the table's address for it.
		uint64_t shift;
	}) dumped;
	struct arena memory;
};

/// The page that has OFFSET, with enough after it for any instruction that starts there. Its size is 0 if there is
/// none.
struct code_page binary_code_page(struct binary *binary, uint64_t offset);

/// As binary_cfi_machine(), but a jitdump has one too.
uint16_t binary_code_machine(struct binary *binary);

void cfi_file_release(struct cfi_file *file);
