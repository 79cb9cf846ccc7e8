// The ways in which the kernel prints a run of bytes: network addresses, UUIDs, dumps and sets of bits.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

/// Two digits for each byte.
void text_hex_bytes(struct text *out, struct cursor bytes, const char *between);

/// In groups of 32 bits, the highest first: "00000000,0000000f".
void text_bitmask(struct text *out, struct cursor bytes, bool big_endian);

/// As ranges: "0-3,8".
void text_bit_list(struct text *out, struct cursor bytes, bool big_endian);

/// FORM is what follows %p, and WIDTH is that of the conversion. False if it is no form that shows bytes.
bool text_pointed_bytes(struct text *out, const char *form, struct cursor bytes, int width, bool big_endian);
