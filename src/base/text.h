// A growing buffer of text or bytes. A zeroed one is empty.
//
// When memory runs out it sets `failed` and ignores what does not fit, so a writer checks once, at the end.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdarg.h>

struct text {
	VECTOR_OF(char);
	bool failed;
};

/// Where the next SIZE bytes go, or NULL. The caller adds what it wrote to `count`.
static inline char *text_room(struct text *text, size_t size)
{
	// One more byte leaves space for text_string()'s NUL.
	if (VECTOR_RESERVE(text, size + 1))
		return text->items + text->count;
	text->failed = true;
	return NULL;
}

/// Takes in what was written at text_room(), up to END.
static inline void text_end_at(struct text *text, const char *end)
{
	text->count = end - text->items;
}

static inline void text_bytes(struct text *text, const void *bytes, size_t size)
{
	char *room = text_room(text, size);
	if (room && size) {
		memcpy(room, bytes, size);
		text->count += size;
	}
}

static inline void text_put(struct text *text, const char *string)
{
	text_bytes(text, string, strlen(string));
}

static inline void text_char(struct text *text, char letter)
{
	text_bytes(text, &letter, 1);
}

/// A copy of this constant size needs no call, and covers most pieces of a line.
enum {
	TEXT_PADDING = 64
};

/// Readies a text that is to be appended often, by text_padded().
static inline void text_pad(struct text *text)
{
	char *room = text_room(text, TEXT_PADDING);
	if (room)
		memset(room, 0, TEXT_PADDING);
}

/// Copies a piece after which TEXT_PADDING bytes may be read, to where as many more may be written.
static inline char *put_padded(char *at, const char *piece, size_t size)
{
	memcpy(at, piece, TEXT_PADDING);
	for (size_t done = TEXT_PADDING; done < size; done += TEXT_PADDING)
		memcpy(at + done, piece + done, TEXT_PADDING);
	return at + size;
}

static inline void text_padded(struct text *text, const struct text *piece)
{
	char *room = text_room(text, piece->count + TEXT_PADDING);
	if (LIKELY(room && !piece->failed))
		text_end_at(text, put_padded(room, piece->items, piece->count));
	else
		text->failed = true;
}

/// Appends nothing if TIMES is negative, which suits padding.
void text_repeat(struct text *text, char letter, ptrdiff_t times);

/// Numbers, right-aligned in at least WIDTH columns that are filled with FILL.
void text_decimal(struct text *text, uint64_t value, unsigned width, char fill);
void text_hex(struct text *text, uint64_t value, unsigned width, char fill);

/// Padded with spaces: on the left, or on the right if WIDTH is negative.
void text_signed(struct text *text, int64_t value, int width);

/// Whether a code point commands a terminal, turns text around or cannot be seen.
bool letter_is_control(uint32_t code);

/// Appends a name that came from outside. The bytes of such letters become \xNN, and so do those that are not UTF-8 and
/// would be one in Latin-1. So it stays one piece of text on a terminal and in a parser. Pads as text_signed() does.
void text_name(struct text *text, const char *name, int width);

/// How many bytes text_name() makes of a name.
size_t text_name_length(const char *name);

/// As text_name(), for a format that must be UTF-8: bytes that are not become \xNN too.
void text_utf8_name(struct text *text, const char *name);

/// Appends a quoted JSON string. Bytes that are not UTF-8 become U+FFFD.
void text_json_string(struct text *text, const char *string);

PRINTF_LIKE(2, 3) void text_format(struct text *text, const char *format, ...);
PRINTF_LIKE(2, 0) void text_vformat(struct text *text, const char *format, va_list arguments);

/// The contents with a NUL after them, until the next change.
const char *text_string(struct text *text);

/// Writes the contents to a descriptor, and empties the buffer. Reports an earlier want of memory.
MUST_USE struct stint_error *text_flush(struct text *text, int fd);

void text_release(struct text *text);
