// Memory for many small things with one lifetime. A zeroed arena is empty. One thread at a time.
#pragma once

#include "base/macros.h"

struct arena {
	struct arena_block *newest;
	uint8_t *free;
	size_t room;
};

/// Uninitialised memory, aligned to 8 bytes, or NULL. So too for the copies below.
void *arena_alloc(struct arena *arena, size_t size);
void *arena_zeroed(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);

/// Copies LENGTH bytes and adds a NUL.
char *arena_string(struct arena *arena, const char *text, size_t length);
PRINTF_LIKE(2, 3) char *arena_format(struct arena *arena, const char *format, ...);

/// Takes over what another holds, and leaves that one empty.
void arena_adopt(struct arena *arena, struct arena *other);

/// Frees everything, and leaves the arena empty.
void arena_release(struct arena *arena);
