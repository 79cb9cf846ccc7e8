// Hash tables with open addressing, in two layers.
//
// A `struct table` finds the position of an item that the caller keeps elsewhere, with any notion of equality.
// A SET(type) is a vector with such a table over its items' first member, `key`. Keys are compared as bytes, so they
// must have no padding. Items keep the order in which they were added until one is removed.
//
// Zeroed ones are empty. Any number of threads may search while none changes them.
#pragma once

#include "base/hash.h"
#include "base/vector.h"

#define TABLE_NONE UINT32_MAX

struct table {
	/// 32 bits of the hash above position + 1; zero if free.
	uint64_t *slots;
	uint32_t mask, count;
};

/// The first POSITION stored under the hash for which the condition holds, or TABLE_NONE.
#define TABLE_FIND(index, hash, position, condition)                                          \
	({                                                                                    \
		const struct table *table_ = (index);                                         \
		uint32_t tag_ = (uint32_t)(hash), found_ = TABLE_NONE;                        \
		for (uint32_t at_ = tag_ & table_->mask; table_->slots && table_->slots[at_]; \
		     at_ = (at_ + 1) & table_->mask) {                                        \
			uint32_t position = (uint32_t)table_->slots[at_] - 1;                 \
			if (table_->slots[at_] >> 32 == tag_ && (condition)) {                \
				found_ = position;                                            \
				break;                                                        \
			}                                                                     \
		}                                                                             \
		found_;                                                                       \
	})

MUST_USE bool table_insert(struct table *table, uint64_t hash, size_t position);
void table_remove(struct table *table, uint64_t hash, size_t position);
void table_clear(struct table *table);
void table_release(struct table *table);

#define SET_OF(type)     \
	VECTOR_OF(type); \
	struct table table

#define SET(type)             \
	struct {              \
		SET_OF(type); \
	}

#define SET_SHAPE(set) sizeof((set)->items->key), sizeof(*(set)->items)
#define SET_KEY(set, ...) ((__typeof__((set)->items->key)[1]){ __VA_ARGS__ })

/// The item with this key, or NULL.
#define SET_FIND(set, ...) \
	((__typeof__((set)->items))set_find(&(set)->table, (set)->items, SET_KEY(set, __VA_ARGS__), SET_SHAPE(set)))

/// The item with this key, which is added with its other members zeroed if it is new. NULL if there is no memory.
#define SET_ADD(set, ...)                                                                                 \
	((__typeof__((set)->items))set_add(&(set)->table, &(set)->items, &(set)->count, &(set)->capacity, \
					   SET_KEY(set, __VA_ARGS__), SET_SHAPE(set)))

/// Removes an item of the set. The last item takes its place.
#define SET_REMOVE(set, item) set_remove(&(set)->table, (set)->items, &(set)->count, item, SET_SHAPE(set))

/// A search of a large set waits for memory twice: for the table's slot, and then for the item. Asking for many slots,
/// then for their items, and only then searching, lets all those waits overlap.
#define SET_PREFETCH_SLOT(set, key) table_prefetch(&(set)->table, hash_key(&(key), sizeof(key)))
#define SET_PREFETCH_ITEM(set, key) \
	table_prefetch_item(&(set)->table, hash_key(&(key), sizeof(key)), (set)->items, sizeof(*(set)->items))

static inline void table_prefetch(const struct table *table, uint64_t hash)
{
	if (table->slots)
		__builtin_prefetch(&table->slots[hash & table->mask]);
}

static inline void table_prefetch_item(const struct table *table, uint64_t hash, const void *items, size_t item_size)
{
	uint32_t found = TABLE_FIND(table, hash, at, true);
	if (found != TABLE_NONE)
		__builtin_prefetch((const uint8_t *)items + found * item_size);
}

#define SET_CLEAR(set) (table_clear(&(set)->table), (set)->count = 0)
#define SET_RELEASE(set) (table_release(&(set)->table), VECTOR_RELEASE(set))

static inline void *set_find(const struct table *table, void *items, const void *key, size_t key_size, size_t item_size)
{
	uint8_t *bytes = items;
	uint32_t found = TABLE_FIND(table, hash_key(key, key_size), at, !memcmp(bytes + at * item_size, key, key_size));
	return found == TABLE_NONE ? NULL : bytes + found * item_size;
}

void *set_append(struct table *table, void *items_address, size_t *count, size_t *capacity, const void *key,
		 size_t key_size, size_t item_size);

static inline void *set_add(struct table *table, void *items_address, size_t *count, size_t *capacity, const void *key,
			    size_t key_size, size_t item_size)
{
	void *items;
	memcpy(&items, items_address, sizeof(items));
	void *item = set_find(table, items, key, key_size, item_size);
	return item ? item : set_append(table, items_address, count, capacity, key, key_size, item_size);
}

void set_remove(struct table *table, void *items, size_t *count, void *item, size_t key_size, size_t item_size);
