#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Blocks double, so that an arena that holds little costs little.
enum {
	SMALLEST_BLOCK = 512,
	LARGEST_BLOCK = 256 << 10
};

struct arena_block {
	struct arena_block *older;
	size_t size;
	uint8_t bytes[];
};

static bool add_block(struct arena *arena, size_t needed)
{
	size_t usual = arena->newest ? MIN(arena->newest->size * 2, LARGEST_BLOCK) : SMALLEST_BLOCK;
	size_t size = MAX(needed, usual);
	struct arena_block *block = malloc(sizeof(*block) + size);
	if (!block)
		return false;
	block->older = arena->newest;
	block->size = size;
	*arena = (struct arena){ block, block->bytes, size };
	return true;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 4)
		return NULL;
	size = ALIGN_UP(MAX(size, 1), 8);
	if (size > arena->room && !add_block(arena, size))
		return NULL;
	void *memory = arena->free;
	arena->free += size;
	arena->room -= size;
	return memory;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size)
{
	size_t total;
	void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);
	return memory ? memset(memory, 0, total) : NULL;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size);
	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_alloc(arena, length + 1);
	if (copy)
		*(char *)mempcpy(copy, text, length) = '\0';
	return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return NULL;
	char *copy = arena_string(arena, text, length);
	free(text);
	return copy;
}

void arena_adopt(struct arena *arena, struct arena *other)
{
	struct arena_block **oldest = &arena->newest;
	while (*oldest)
		oldest = &(*oldest)->older;
	*oldest = other->newest;
	*other = (struct arena){ 0 };
}

void arena_release(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *older = arena->newest->older;
		free(arena->newest);
		arena->newest = older;
	}
	*arena = (struct arena){ 0 };
}
