// A hash table from words to words, for the hottest lookups: a search touches one line of the processor's cache, where
// one of a SET touches two. No key is 0. A zeroed one is empty, and needs word_map_reserve() before anything else.
#pragma once

#include "base/sort.h"

struct word_map {
	struct word_pair *slots;
	size_t count, size;
	/// What leaves the top bits of a hash, which choose a slot.
	unsigned shift;
};

MUST_USE bool word_map_grow(struct word_map *map, size_t more);

/// Makes room for MORE keys. False if there is no memory.
MUST_USE static inline bool word_map_reserve(struct word_map *map, size_t more)
{
	return LIKELY((map->count + more) * 3 < map->size * 2) || word_map_grow(map, more);
}

static inline size_t word_map_home(const struct word_map *map, uint64_t key)
{
	return key * 0x9e3779b97f4a7c15ULL >> map->shift;
}

static inline void word_map_prefetch(const struct word_map *map, uint64_t key)
{
	__builtin_prefetch(&map->slots[word_map_home(map, key)]);
}

/// The slot that has KEY, or else the free one for it, which is all zeros.
static inline struct word_pair *word_map_slot(const struct word_map *map, uint64_t key)
{
	size_t at = word_map_home(map, key);
	while (UNLIKELY(map->slots[at].word != key && map->slots[at].word))
		at = (at + 1) & (map->size - 1);
	return &map->slots[at];
}

/// SLOT is what word_map_slot() gave for KEY.
static inline void word_map_put(struct word_map *map, struct word_pair *slot, uint64_t key, uint64_t value)
{
	map->count += !slot->word;
	*slot = (struct word_pair){ key, value };
}

void word_map_clear(struct word_map *map);
void word_map_release(struct word_map *map);
