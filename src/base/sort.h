// A stable radix sort of positions by a word each. Sorting by one word after another, the least significant first,
// sorts by all of them.
#pragma once

#include "base/macros.h"

struct sort_item {
	uint64_t word;
	uint32_t position;
};

/// SPARE has room for as many items. The two may change places.
void sort_by_word(struct sort_item **items, struct sort_item **spare, size_t count);
