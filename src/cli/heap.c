#include "cli/heap.h"

#include "base/macros.h"

#include <limits.h>
#include <malloc.h>
#include <sys/mman.h>

enum {
	HUGE_PAGE = 2 << 20,
	/// Only addresses, until they are used.
	RESERVED_BYTES = 1 << 30,
	USUAL_PADDING = 128 << 10,
	/// Larger blocks get mappings of their own, which grow without being copied.
	LARGEST_BLOCK = 32 << 20
};

void tune_heap(void)
{
	static bool is_tuned;
	if (is_tuned)
		return;
	is_tuned = true;
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
	mallopt(M_TRIM_THRESHOLD, INT_MAX);
	char *start = sbrk(0);
	mallopt(M_TOP_PAD, RESERVED_BYTES);
	void *volatile first = malloc(HUGE_PAGE);
	free(first);
	mallopt(M_TOP_PAD, USUAL_PADDING);
	start += -(uintptr_t)start % HUGE_PAGE;
	char *end = sbrk(0);
	if (end > start)
		madvise(start, end - start, MADV_HUGEPAGE);
}
