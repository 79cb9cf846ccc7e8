// The unwind tables and the code that a jitdump has of its functions, for this folder alone.
#pragma once

#include "binary/cfi/cfi_file.h"

/// The row that the runtime wrote for OFFSET, or NULL.
const struct cfi_row *cfi_dump_row(struct binary *dump, uint64_t offset);

/// The whole of the function around OFFSET.
struct code_page cfi_dump_code(struct binary *dump, uint64_t offset);
