// Memory for tables of megabytes that are filled at once. Faulting it in a small page at a time would cost more than
// filling it.
#pragma once

#include "base/macros.h"

#include <sys/mman.h>

enum {
	HUGE_PAGE_BYTES = 2 << 20
};

/// As malloc(), and freed with free().
static inline void *bulk_alloc(size_t size)
{
	if (size < HUGE_PAGE_BYTES / 4)
		return malloc(size);
	size = ALIGN_UP(size, HUGE_PAGE_BYTES);
	void *memory = aligned_alloc(HUGE_PAGE_BYTES, size);
	if (memory)
		madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}
