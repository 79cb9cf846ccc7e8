// Reads bytes that came from a file. After an overrun every read gives zero or NULL, so a record needs one check,
// made before any use. Nothing needs to be aligned.
#pragma once

#include "base/macros.h"

#include <endian.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool overrun;
	/// Numbers are in the other byte order.
	bool swapped;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : "";
	return (struct cursor){ start, start + (bytes ? size : 0) };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->overrun ? 0 : (size_t)(cursor->end - cursor->at);
}

static inline const void *cursor_take(struct cursor *cursor, uint64_t count, size_t size)
{
	const uint8_t *start = cursor->at;
	// Divide, because count comes from the file and count * size can wrap.
	cursor->overrun |= count > (size_t)(cursor->end - start) / size;
	if (UNLIKELY(cursor->overrun))
		return NULL;
	cursor->at += count * size;
	return start;
}

/// A cursor over the next bytes, which inherits an overrun.
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
	struct cursor part = cursor_over(cursor_take(cursor, size, 1), size);
	part.overrun = cursor->overrun;
	part.swapped = cursor->swapped;
	return part;
}

#define DEFINE_WORD_ACCESS(bits)                                               \
	static inline uint##bits##_t load_u##bits(const void *bytes)           \
	{                                                                      \
		uint##bits##_t value;                                          \
		memcpy(&value, bytes, sizeof(value));                          \
		return value;                                                  \
	}                                                                      \
	static inline void store_u##bits(void *bytes, uint##bits##_t value)    \
	{                                                                      \
		memcpy(bytes, &value, sizeof(value));                          \
	}                                                                      \
	static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)     \
	{                                                                      \
		const void *bytes = cursor_take(cursor, 1, (bits) / 8);        \
		uint##bits##_t value = bytes ? load_u##bits(bytes) : 0;        \
		return cursor->swapped ? __builtin_bswap##bits(value) : value; \
	}

DEFINE_WORD_ACCESS(16)
DEFINE_WORD_ACCESS(32)
DEFINE_WORD_ACCESS(64)

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	const uint8_t *byte = cursor_take(cursor, 1, 1);
	return byte ? *byte : 0;
}

/// Text that ends with a NUL. After an overrun, "".
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = cursor_take(cursor, strnlen((const char *)cursor->at, cursor_left(cursor)) + 1, 1);
	return text ? text : "";
}

/// DWARF's numbers of variable length. Bits past the 64th are dropped.
static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;
	do {
		byte = cursor_u8(cursor);
		value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	if (UNLIKELY(cursor_left(cursor) < sizeof(uint64_t)))
		return cursor_leb(cursor, false);
	if (*cursor->at < 0x80)
		return *cursor->at++;
	// A number that ends within one word is squeezed together with no loop.
	uint64_t word = le64toh(load_u64(cursor->at)), ends = ~word & 0x8080808080808080;
	if (UNLIKELY(!ends))
		return cursor_leb(cursor, false);
	cursor->at += __builtin_ctzll(ends) / 8 + 1;
	word &= ends ^ (ends - 1);
	word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
	word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
	return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb(cursor, true);
}
