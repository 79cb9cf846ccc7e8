#include "base/vector.h"

enum {
	FIRST_CAPACITY = 4
};

bool vector_grow(void *items_address, size_t *capacity, size_t count, size_t more, size_t item_size)
{
	size_t needed;
	if (__builtin_add_overflow(count, more, &needed))
		return false;
	size_t grown = MAX(needed, MAX(*capacity * 2, FIRST_CAPACITY));
	void *items;
	memcpy(&items, items_address, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;
	memcpy(items_address, &items, sizeof(items));
	*capacity = grown;
	return true;
}
