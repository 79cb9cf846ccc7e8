#include "base/set.h"

enum {
	FIRST_SLOTS = 16,
	MOST_ITEMS = 1 << 30
};

static uint64_t slot_of(uint64_t hash, size_t position)
{
	return hash << 32 | (position + 1);
}

static uint32_t home_of(const struct table *table, uint64_t slot)
{
	return (uint32_t)(slot >> 32) & table->mask;
}

bool table_grow(struct table *table, size_t more)
{
	size_t old_size = table->slots ? (size_t)table->mask + 1 : 0, size = MAX(old_size, FIRST_SLOTS);
	if (more > MOST_ITEMS - table->count)
		return false;
	while (table->count + more >= table_room(size))
		size *= 2;
	struct table grown = { malloc(size * sizeof(uint64_t)), size - 1 };
	if (!grown.slots)
		return false;
	// A fresh page that is read before it is written faults twice, and the second fault interrupts every worker.
	explicit_bzero(grown.slots, size * sizeof(uint64_t));
	for (size_t at = 0; at < old_size; at++)
		if (table->slots[at])
			table_place(&grown, table->slots[at] >> 32, (uint32_t)table->slots[at] - 1);
	free(table->slots);
	*table = grown;
	return true;
}

bool table_insert(struct table *table, uint64_t hash, size_t position)
{
	if (position >= MOST_ITEMS || !table_reserve(table, 1))
		return false;
	table_place(table, hash, position);
	return true;
}

void table_remove(struct table *table, uint64_t hash, size_t position)
{
	uint64_t slot = slot_of(hash, position);
	uint32_t hole = home_of(table, slot);
	while (table->slots[hole] != slot)
		hole = (hole + 1) & table->mask;
	// Pull back the slots whose search would otherwise stop at the hole.
	for (uint32_t at = (hole + 1) & table->mask; table->slots[at]; at = (at + 1) & table->mask) {
		if (((at - home_of(table, table->slots[at])) & table->mask) >= ((at - hole) & table->mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole] = 0;
	table->count--;
}

void table_clear(struct table *table)
{
	if (table->count)
		memset(table->slots, 0, ((size_t)table->mask + 1) * sizeof(uint64_t));
	table->count = 0;
}

void table_release(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}

void *set_append(struct table *table, void *items_address, size_t *count, size_t *capacity, const void *key,
		 size_t key_size, size_t item_size)
{
	if (*count == *capacity && !vector_grow(items_address, capacity, *count, 1, item_size))
		return NULL;
	if (!table_insert(table, hash_key(key, key_size), *count))
		return NULL;
	uint8_t *item;
	memcpy(&item, items_address, sizeof(item));
	item += (*count)++ * item_size;
	memcpy(item, key, key_size);
	memset(item + key_size, 0, item_size - key_size);
	return item;
}

void set_remove(struct table *table, void *items, size_t *count, void *item, size_t key_size, size_t item_size)
{
	size_t position = (size_t)((uint8_t *)item - (uint8_t *)items) / item_size;
	table_remove(table, hash_key(item, key_size), position);
	if (position == --*count)
		return;
	memcpy(item, (uint8_t *)items + *count * item_size, item_size);
	uint64_t hash = hash_key(item, key_size);
	table_remove(table, hash, *count);
	table_place(table, hash, position);
}
