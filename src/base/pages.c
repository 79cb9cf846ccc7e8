#include "base/pages.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

void prefer_huge_pages(void *block, size_t size)
{
	if (!block || size < LARGE_BLOCK)
		return;
	// Advice on a part would split its mapping, which could then no longer grow without a copy.
	size_t before = (uintptr_t)block % getpagesize();
	madvise((char *)block - before, before + malloc_usable_size(block), MADV_HUGEPAGE);
}

void *cache_alloc(size_t size)
{
	void *memory = aligned_alloc(CACHE_LINE, ALIGN_UP(size, CACHE_LINE));
	prefer_huge_pages(memory, size);
	return memory ? memset(memory, 0, size) : NULL;
}
