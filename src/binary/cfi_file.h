// All the call frame information of one binary, for this folder alone.
#pragma once

#include "binary/cfi_gaps.h"
#include "binary/cfi_go.h"
#include "binary/elf_layout.h"

#include <pthread.h>

/// Zero it, and set up the lock.
struct cfi_file {
	/// Held while a part loads. A part does not change once it is marked as loaded.
	pthread_mutex_t lock;
	atomic_bool is_loaded, is_debug_frame_loaded;

	/// EM_NONE if there is no file that we can unwind through.
	uint16_t machine;
	struct elf_layout layout;
	struct cfi_table eh_frame;
	struct cfi_gaps gaps;
	/// Its rows are made under the lock.
	struct cfi_go go;
	/// Looked for only when something is missing from the others, since it may be in a debug file.
	struct cfi_table debug_frame;
};

void cfi_file_release(struct cfi_file *file);
