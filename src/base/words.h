// Strings: interning, and the few tests that libc lacks.
#pragma once

#include "base/arena.h"
#include "base/set.h"

/// Keeps one copy of each text, so that equal texts have equal addresses. A zeroed one is empty. One thread at a time.
struct strings {
	SET_OF(const char *);
	struct arena arena;
};

/// TEXT holds no NUL in its first LENGTH bytes. NULL if there is no memory.
const char *strings_intern(struct strings *strings, const char *text, size_t length);
void strings_release(struct strings *strings);

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

/// How many of the first SIZE bytes are the mark that some editors put before UTF-8.
static inline size_t byte_order_mark_length(const char *text, size_t size)
{
	return size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

/// Removes white space from both ends, in place.
char *trim(char *text);

/// Reads the whole of TEXT as a decimal number, or a hexadecimal one after 0x.
MUST_USE bool string_to_u64(const char *text, uint64_t *value);
