// A stable radix sort of words, each with a value such as a position. Sorting by one word after another, the least
// significant first, sorts by all of them.
#pragma once

#include "base/macros.h"

struct word_pair {
	uint64_t word, value;
};

/// SPARE has room for as many items, of which there are fewer than 2^32. The two may change places.
void sort_by_word(struct word_pair **items, struct word_pair **spare, size_t count);
