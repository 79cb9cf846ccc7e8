// What keys take from a sample beyond its task and time. A context points to a list of these traits.
//
// Lists and their bytes are interned, so equal ones have equal addresses within a profile.
#pragma once

#include "base/arena.h"
#include "base/set.h"

struct column;

struct trait {
	/// NULL ends a list.
	const struct column *key;
	uint64_t number;
	/// NULL, or followed by a NUL.
	const void *bytes;
};

/// A zeroed one is empty. One thread at a time.
struct trait_store {
	SET_OF(const uint64_t *);
	struct arena arena;
};

/// The result is aligned for any word. NULL if there is no memory.
const void *traits_intern(struct trait_store *store, const void *bytes, size_t size);

/// Interns a list of another store, with its bytes. NULL if there is no memory.
const struct trait *traits_copy(struct trait_store *store, const struct trait *list);

void trait_store_release(struct trait_store *store);

/// LIST may be NULL. A trait that it lacks is 0 and has no bytes.
static inline struct trait trait_in(const struct trait *list, const struct column *key)
{
	for (; list && list->key; list++)
		if (list->key == key)
			return *list;
	return (struct trait){ key };
}
