#include "profile/traits.h"

/// The word before interned bytes has their size.
static size_t size_of(const void *interned)
{
	return ((const uint64_t *)interned)[-1];
}

const void *traits_intern(struct trait_store *store, const void *bytes, size_t size)
{
	uint32_t hash = hash_bytes(bytes, size);
	uint32_t found = TABLE_FIND(&store->table, hash, at,
				    size_of(store->items[at]) == size && !memcmp(store->items[at], bytes, size));
	if (found != TABLE_NONE)
		return store->items[found];
	uint64_t *copy = arena_alloc(&store->arena, sizeof(*copy) + size + 1);
	if (!copy || !SET_RESERVE(store, 1))
		return NULL;
	*copy++ = size;
	*(char *)mempcpy(copy, bytes, size) = 0;
	table_place(&store->table, hash, store->count);
	return store->items[store->count++] = copy;
}

const struct trait *traits_copy(struct trait_store *store, const struct trait *list)
{
	AUTO_VECTOR VECTOR(struct trait) copy = { 0 };
	if (!VECTOR_APPEND(&copy, list, size_of(list) / sizeof(*list)))
		return NULL;
	FOR_EACH(trait, &copy)
		if (trait->bytes && !(trait->bytes = traits_intern(store, trait->bytes, size_of(trait->bytes))))
			return NULL;
	return traits_intern(store, copy.items, size_of(list));
}

void trait_store_release(struct trait_store *store)
{
	SET_RELEASE(store);
	arena_release(&store->arena);
}
