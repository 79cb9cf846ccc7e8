// One worker's short cut from an address to its place, and to one word that stands for the place.
//
// An address leads to a span of its space, and so to an offset and an owner: whatever else decides what is made of it.
// Those two make the key, so what is learned under a key outlasts a new mapping, and serves other processes where it
// can.
#pragma once

#include "base/set.h"
#include "machine/timeline.h"

/// Where an address is looked up.
struct scene {
	const struct space *space;
	uint64_t view;
	/// The caller's: places of different kinds have different keys.
	uint64_t kind;
	moment_t moment;
	/// Keeps the same addresses of different scenes out of each other's slots.
	uint32_t salt;
};

static inline struct scene scene_in(const struct space *space, moment_t moment, uint64_t kind)
{
	uint64_t view = space_view(space, moment);
	return (struct scene){ space, view, kind, moment, ((view >> 32) + kind) * 0x9e3779b97f4a7c15ULL >> 32 };
}

/// Addresses from `first` to `first` + `reach`.
struct keyed_span {
	uint64_t first, reach;
	/// The view is 0 if this is no span.
	uint64_t view, kind;
	/// An address plus this is its key.
	uint64_t to_key;
	uint64_t bias;
	struct binary *binary;
} __attribute__((aligned(64)));

static inline bool keyed_span_has(const struct keyed_span *span, uint64_t address)
{
	return address - span->first <= span->reach;
}

/// A key has its owner's number above OWNER_SHIFT, and the low half of the offset. KEY_FLAG is left for the caller.
enum {
	OWNER_SHIFT = 33
};

#define KEY_FLAG BIT(32)

struct span_owner {
	struct {
		struct binary *binary;
		/// 0 unless keys tell addresses apart.
		uint64_t bias;
		uint64_t high_offset, kind;
	} key;
};

enum {
	SPAN_SLOTS = 256,
	SPAN_GRAIN_BITS = 18,
	/// Past this, a cache whose keys need not last is worth clearing.
	MOST_OWNERS = 1 << 14
};

/// A zeroed one is empty.
struct span_cache {
	struct keyed_span spans[SPAN_SLOTS];
	SET(struct span_owner) owners;
	/// One place of a file has another key at each address where it is mapped.
	bool tells_addresses;
};

/// The slow half of span_around().
const struct keyed_span *span_cache_fill(struct span_cache *cache, const struct scene *scene, uint64_t address,
					 struct keyed_span *slot);

/// A span that has ADDRESS, valid until the next call. NULL if there is no memory.
static inline const struct keyed_span *span_around(struct span_cache *cache, const struct scene *scene,
						   uint64_t address)
{
	struct keyed_span *slot = &cache->spans[((address >> SPAN_GRAIN_BITS) + scene->salt) % SPAN_SLOTS];
	if (LIKELY(slot->view == scene->view && slot->kind == scene->kind && keyed_span_has(slot, address)))
		return slot;
	return span_cache_fill(cache, scene, address, slot);
}

static inline const struct span_owner *owner_of_key(const struct span_cache *cache, uint64_t key)
{
	return &cache->owners.items[(key >> OWNER_SHIFT) - 1];
}

/// Its address is 0 unless keys tell addresses apart.
static inline struct place place_of_key(const struct span_cache *cache, uint64_t key)
{
	const struct span_owner *owner = owner_of_key(cache, key);
	uint64_t offset = owner->key.high_offset | (uint32_t)key;
	return (struct place){ cache->tells_addresses ? offset + owner->key.bias : 0, owner->key.binary, offset };
}

/// No key from before may be used afterwards.
void span_cache_clear(struct span_cache *cache);
void span_cache_release(struct span_cache *cache);
