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

static inline size_t table_room(size_t slots)
{
	return slots / 8 * 5;
}

MUST_USE bool table_grow(struct table *table, size_t more);

/// Makes room for MORE positions. False if there is no memory.
MUST_USE static inline bool table_reserve(struct table *table, size_t more)
{
	return LIKELY(table->count + more < table_room((size_t)table->mask + 1)) || table_grow(table, more);
}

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

enum {
	MOST_ADDED_AT_ONCE = 64
};

/// As SET_ADD for the keys of an array of items. POSITIONS gets where they are. False if there is no memory.
///
/// A search of a large set waits for memory twice: for the table's slot, and then for the item. Asking for many slots,
/// then for their items, and only then searching, lets all those waits overlap.
#define SET_ADD_MANY(set, array, length, positions) \
	(SET_RESERVE(set, length) &&                \
	 (set_add_many(&(set)->table, (set)->items, &(set)->count, array, length, positions, SET_SHAPE(set)), true))

static inline void table_prefetch(const struct table *table, uint64_t hash)
{
	__builtin_prefetch(&table->slots[hash & table->mask]);
}

/// As table_insert(), where table_reserve() has made room.
static inline void table_place(struct table *table, uint64_t hash, size_t position)
{
	uint32_t at = hash & table->mask;
	while (table->slots[at])
		at = (at + 1) & table->mask;
	table->slots[at] = hash << 32 | (position + 1);
	table->count++;
}

#define SET_RESERVE(set, more) (VECTOR_RESERVE(set, more) && table_reserve(&(set)->table, more))
#define SET_CLEAR(set) (table_clear(&(set)->table), (set)->count = 0)
#define SET_RELEASE(set) (table_release(&(set)->table), VECTOR_RELEASE(set))

/// Out of line, the key's size is no constant, and comparing it is a call.
ALWAYS_INLINE void *set_find(const struct table *table, void *items, const void *key, size_t key_size, size_t item_size)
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

ALWAYS_INLINE void set_add_many(struct table *table, void *items, size_t *count, const void *array, size_t length,
				uint32_t *positions, size_t key_size, size_t item_size)
{
	uint8_t *bytes = items;
	const uint8_t *keys = array;
	uint32_t hashes[MOST_ADDED_AT_ONCE];
	for (size_t i = 0; i < length; i++)
		table_prefetch(table, hashes[i] = hash_key(keys + i * item_size, key_size));
	for (size_t i = 0; i < length; i++) {
		uint64_t slot = table->slots[hashes[i] & table->mask];
		__builtin_prefetch(bytes + (slot && slot >> 32 == hashes[i] ? (uint32_t)slot - 1 : 0) * item_size);
	}
	for (size_t i = 0; i < length; i++) {
		const uint8_t *key = keys + i * item_size;
		positions[i] = TABLE_FIND(table, hashes[i], at, !memcmp(bytes + at * item_size, key, key_size));
		if (positions[i] != TABLE_NONE)
			continue;
		table_place(table, hashes[i], positions[i] = (*count)++);
		memset(mempcpy(bytes + positions[i] * item_size, key, key_size), 0, item_size - key_size);
	}
}
