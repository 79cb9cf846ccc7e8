// The ways in which perf writes numbers.
#pragma once

#include "base/digits.h"
#include "base/text.h"

/// As "%*.2f%%" would, in a colour that tells how large it is if COLOUR is set.
void text_percent(struct text *out, double percent, unsigned width, bool colour);

/// Seconds with six decimals, or nine, cut rather than rounded. The whole seconds are right-aligned in WIDTH.
void text_seconds(struct text *out, uint64_t ns, unsigned width, bool nanoseconds);

/// Milliseconds with three decimals, rounded, and right-aligned in WIDTH.
void text_milliseconds(struct text *out, uint64_t ns, unsigned width);

/// As "%#.*x" would: 0 has no prefix.
void text_address(struct text *out, uint64_t address, unsigned digits);

/// Three digits and a unit, as in 512 B or 12.3 MiB, right-aligned in WIDTH.
void text_size(struct text *out, uint64_t bytes, int width);

/// 4K, 2M and so on; N/A for 0.
void text_page_size(struct text *out, uint64_t size);

/// What follows the point in text_seconds(), in the manner of base/digits.h.
static inline char *put_fraction(char *at, uint32_t ns, bool nanoseconds)
{
	at = put_digits(at, ns / (uint32_t)NS_PER_US, 6);
	return nanoseconds ? put_digits(at, ns % NS_PER_US, 3) : at;
}
