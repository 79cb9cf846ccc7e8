// Large blocks of memory. Faulting one in a small page at a time would cost more than filling it.
#pragma once

#include "base/macros.h"

enum {
	CACHE_LINE = 64,
	HUGE_PAGE = 2 << 20,
	LARGE_BLOCK = 2 * HUGE_PAGE
};

/// Asks for huge pages for a block from malloc(), if it is a large one. It may be NULL.
void prefer_huge_pages(void *block, size_t size);

/// Zeroed, with lines of the processor's cache to itself, or NULL. Free it with free(). It is written at once: a fresh
/// page that is read before it is written faults twice, and the second fault interrupts every worker.
void *cache_alloc(size_t size);
