// Python keeps small objects in arenas, and whoever needs the next arena is seldom the one who filled the last. So
// its allocators are wrapped, by the means that it has for that, and what they ask of the system is not counted.
#include "record/instruments/heap/preload/preload.h"

/// PyMemAllocatorEx.
struct python_allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
};

/// The raw domain is malloc itself.
enum {
	DOMAIN_MEMORY = 1,
	DOMAIN_OBJECTS
};

extern void PyMem_GetAllocator(int domain, struct python_allocator *allocator) __attribute__((weak));
extern void PyMem_SetAllocator(int domain, struct python_allocator *allocator) __attribute__((weak));

ALWAYS_INLINE void *count(void *block, size_t size, uintptr_t caller)
{
	is_ignoring = false;
	struct byte_stream *stream = stream_of(caller);
	return passes(stream, size) ? block : sample(block, stream, size, caller);
}

static void *wrapped_malloc(void *context, size_t size)
{
	const struct python_allocator *real = context;
	is_ignoring = true;
	return count(real->malloc(real->context, size), size, CALLER);
}

static void *wrapped_calloc(void *context, size_t number, size_t size)
{
	const struct python_allocator *real = context;
	is_ignoring = true;
	return count(real->calloc(real->context, number, size), number * size, CALLER);
}

static void *wrapped_realloc(void *context, void *old, size_t size)
{
	const struct python_allocator *real = context;
	bool was_sampled = is_sampled(old);
	if (was_sampled)
		begin_move(old);
	is_ignoring = true;
	void *block = real->realloc(real->context, old, size);
	if (was_sampled)
		end_move(old, !block);
	return count(block, size, CALLER);
}

static void wrapped_free(void *context, void *block)
{
	const struct python_allocator *real = context;
	if (is_sampled(block))
		tell_freed(block);
	real->free(real->context, block);
}

/// PYTHONMALLOC, if it is set, replaces these before they are used.
__attribute__((constructor)) static void wrap_allocators(void)
{
	static struct python_allocator reals[DOMAIN_OBJECTS + 1];
	if (!PyMem_GetAllocator || !PyMem_SetAllocator || !knows_next())
		return;
	for (int domain = DOMAIN_MEMORY; domain <= DOMAIN_OBJECTS; domain++) {
		PyMem_GetAllocator(domain, &reals[domain]);
		PyMem_SetAllocator(domain, &(struct python_allocator){ &reals[domain], wrapped_malloc, wrapped_calloc,
								       wrapped_realloc, wrapped_free });
	}
}
