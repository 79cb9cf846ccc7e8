// Memory for a worker's large caches.
#pragma once

#include "base/macros.h"

#include <string.h>

enum {
	CACHE_LINE = 64
};

/// Zeroed, with lines of the processor's cache to itself, or NULL. Free it with free(). It is written at once: a fresh
/// page that is read before it is written faults twice, and the second fault interrupts every worker.
static inline void *cache_alloc(size_t size)
{
	void *memory = aligned_alloc(CACHE_LINE, ALIGN_UP(size, CACHE_LINE));
	return memory ? memset(memory, 0, size) : NULL;
}
