#include "base/word_map.h"

#include "base/pages.h"

enum {
	FIRST_SLOTS = 1 << 10,
	/// Up to here it grows four times at a step, and then twice.
	MOST_SMALL_SLOTS = 1 << 14
};

bool word_map_grow(struct word_map *map, size_t more)
{
	size_t size = MAX(map->size, FIRST_SLOTS);
	while ((map->count + more) * 3 >= size * 2)
		size *= size <= MOST_SMALL_SLOTS ? 4 : 2;
	struct word_map grown = { cache_alloc(size * sizeof(*map->slots)), map->count, size,
				  __builtin_clzll(size) + 1 };
	if (!grown.slots)
		return false;
	for (size_t at = 0; at < map->size; at++)
		if (map->slots[at].word)
			*word_map_slot(&grown, map->slots[at].word) = map->slots[at];
	free(map->slots);
	*map = grown;
	return true;
}

void word_map_clear(struct word_map *map)
{
	if (map->count)
		memset(map->slots, 0, map->size * sizeof(*map->slots));
	map->count = 0;
}

void word_map_release(struct word_map *map)
{
	free(map->slots);
	*map = (struct word_map){ 0 };
}
