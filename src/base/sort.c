#include "base/sort.h"

#include <string.h>

enum {
	WIDE_BITS = 11,
	NARROW_BITS = 8
};

void sort_by_word(struct word_pair **items, struct word_pair **spare, size_t count)
{
	// Only the bits in which words differ need a pass.
	uint64_t varying = 0;
	bool sorted = true;
	for (const struct word_pair *item = *items; count && ++item < *items + count;) {
		varying |= item->word ^ item[-1].word;
		sorted &= item[-1].word <= item->word;
	}
	const uint64_t radix = BIT(count > BIT(WIDE_BITS) ? WIDE_BITS : NARROW_BITS);
	while (varying && !sorted) {
		unsigned shift = __builtin_ctzll(varying);
		varying &= ~((radix - 1) << shift);
		struct word_pair *from = *items, *to = *spare;
		uint32_t places[BIT(WIDE_BITS) + 1];
		memset(places, 0, (radix + 1) * sizeof(*places));
		for (size_t i = 0; i < count; i++)
			places[(from[i].word >> shift & (radix - 1)) + 1]++;
		for (size_t digit = 1; digit < radix; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[places[from[i].word >> shift & (radix - 1)]++] = from[i];
		*items = to;
		*spare = from;
	}
}
