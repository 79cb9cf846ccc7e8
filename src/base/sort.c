#include "base/sort.h"

enum {
	RADIX = 256
};

void sort_by_word(struct sort_item **items, struct sort_item **spare, size_t count)
{
	// Only the bits in which words differ need a pass.
	uint64_t varying = 0;
	for (size_t i = 1; i < count; i++)
		varying |= (*items)[i].word ^ (*items)[0].word;
	while (varying) {
		unsigned shift = __builtin_ctzll(varying);
		varying &= ~((uint64_t)(RADIX - 1) << shift);
		struct sort_item *from = *items, *to = *spare;
		uint32_t places[RADIX + 1] = { 0 };
		for (size_t i = 0; i < count; i++)
			places[(from[i].word >> shift) % RADIX + 1]++;
		for (size_t digit = 1; digit < RADIX; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[places[(from[i].word >> shift) % RADIX]++] = from[i];
		*items = to;
		*spare = from;
	}
}
