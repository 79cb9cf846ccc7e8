// Numbers as text, without a loop or a branch on each digit. For the hottest writers: others use base/text.h.
//
// Each writes at AT and returns the end of what it wrote. It may spoil DIGITS_SLACK bytes after that.
#pragma once

#include "base/macros.h"

#include <endian.h>
#include <string.h>

enum {
	DIGITS_SLACK = 32,
	MOST_DECIMAL_DIGITS = 20,
	MOST_HEX_DIGITS = 16
};

#define EACH_BYTE(value) (UINT64_MAX / 255 * (value))
#define EIGHT_DIGITS 100000000

/// The lowest byte of LETTERS comes first.
static inline void put_eight(char *at, uint64_t letters)
{
	letters = htole64(letters);
	memcpy(at, &letters, sizeof(letters));
}

static inline char *put_fill(char *at, char fill, size_t count)
{
	// A fill of constant size is two stores, where any other is a call.
	memset(at, fill, DIGITS_SLACK);
	if (UNLIKELY(count > DIGITS_SLACK))
		memset(at, fill, count);
	return at + count;
}

typedef int8_t sixteen_letters __attribute__((vector_size(16)));

/// All sixteen digits. The compiler makes this of the vector instructions that every processor of its kind has.
static inline sixteen_letters hex_letters(uint64_t value)
{
	typedef uint8_t bytes __attribute__((vector_size(8)));
	typedef uint16_t pairs __attribute__((vector_size(16)));
	pairs wide = __builtin_convertvector((bytes)htobe64(value), pairs);
	sixteen_letters digits =
		(sixteen_letters)(BYTE_ORDER == LITTLE_ENDIAN ? wide >> 4 | wide << 8 : wide << 4 | wide) & 15;
	return digits + '0' + ((digits > 9) & ('a' - '0' - 10));
}

static inline unsigned hex_digits(uint64_t value)
{
	return (67 - __builtin_clzll(value | 1)) / 4;
}

/// Right-aligned in at least WIDTH columns that are filled with FILL.
static inline char *put_hex(char *at, uint64_t value, unsigned width, char fill)
{
	unsigned digits = hex_digits(value);
	char *end = at + MAX(width, digits);
	if (width)
		put_fill(at, fill, width);
	sixteen_letters letters = hex_letters(value << 4 * (MOST_HEX_DIGITS - digits));
	memcpy(end - digits, &letters, sizeof(letters));
	return end;
}

/// A digit in each byte, the highest in the lowest. Each step halves all the parts at once, dividing by multiplying.
static inline uint64_t eight_decimal_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
	return tens | (twos - tens * 10) << 8;
}

/// Exactly COUNT digits, from 1 to 8, of a value that has no more.
static inline char *put_digits(char *at, uint32_t value, unsigned count)
{
	put_eight(at, (eight_decimal_digits(value) + EACH_BYTE('0')) >> 8 * (8 - count));
	return at + count;
}

/// Aligned as put_hex() does.
ALWAYS_INLINE char *put_decimal(char *at, uint64_t value, unsigned width, char fill)
{
	uint32_t lower[2];
	unsigned parts = 0;
	for (; UNLIKELY(value >= EIGHT_DIGITS); value /= EIGHT_DIGITS)
		lower[parts++] = value % EIGHT_DIGITS;
	uint64_t first = eight_decimal_digits(value);
	unsigned zeros = __builtin_ctzll(first | BIT(56)) / 8, digits = 8 - zeros + 8 * parts;
	if (width)
		at = put_fill(at, fill, width - MIN(width, digits));
	put_eight(at, (first + EACH_BYTE('0')) >> 8 * zeros);
	for (at += 8 - zeros; parts;)
		at = put_digits(at, lower[--parts], 8);
	return at;
}
