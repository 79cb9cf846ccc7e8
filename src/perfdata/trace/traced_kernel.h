// What a recording says of the kernel whose tracepoints it holds.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/error.h"

struct traced_kernel {
	bool big_endian;
	uint8_t long_size;
	/// The constants that a payload may point to in place of holding them, by address.
	struct kernel_string {
		uint64_t address;
		const char *text;
	} * strings;
	size_t string_count;
};

static inline bool traced_kernel_is_swapped(const struct traced_kernel *kernel)
{
	return kernel->big_endian != (BYTE_ORDER == BIG_ENDIAN);
}

/// LIST is a copy of tracefs's printk_formats. Lines that make no sense are passed over.
MUST_USE struct stint_error *traced_kernel_read_strings(struct traced_kernel *kernel, struct arena *arena,
							struct cursor list);

/// NULL if none starts there.
const char *traced_kernel_string(const struct traced_kernel *kernel, uint64_t address);
