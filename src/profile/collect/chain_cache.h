// Which stack each raw call chain is. All workers share one, with no lock, so a chain is walked and kept only once.
//
// A chain is known by a hash alone. Its key is drawn anew for each run, so no recording can be made to collide. The
// cache forgets when it is full, so its size does not follow the recording's.
#pragma once

#include "perfdata/sample.h"

#include <stdatomic.h>

struct chain_hash {
	uint64_t low, high;
};

/// A reader may see halves of two entries. It then finds neither, because `check` depends on `stack`.
struct known_chain {
	_Atomic uint64_t check;
	/// More of the hash, above the stack's number + 1.
	_Atomic uint64_t stack;
};

enum {
	CHAIN_WAYS = 4,
	HASHED_WORDS = 256
};

struct chain_cache {
	uint64_t secret[HASHED_WORDS];
	size_t mask;
	struct known_chain sets[][CHAIN_WAYS] __attribute__((aligned(64)));
};

/// NULL if there is no memory. Free it with free().
struct chain_cache *chain_cache_new(unsigned workers);

/// SETTING is whatever else decides the chain's stack.
struct chain_hash chain_hash_of(const struct chain_cache *cache, struct words chain, struct chain_hash setting);

static inline void chain_cache_prefetch(const struct chain_cache *cache, struct chain_hash hash)
{
	__builtin_prefetch(cache->sets[hash.low & cache->mask]);
}

/// The stack's number, or UINT32_MAX.
static inline uint32_t chain_cache_find(const struct chain_cache *cache, struct chain_hash hash)
{
	uint32_t found = 0;
	for (size_t way = 0; way < CHAIN_WAYS; way++) {
		const struct known_chain *known = &cache->sets[hash.low & cache->mask][way];
		uint64_t stack = atomic_load_explicit(&known->stack, memory_order_relaxed);
		uint64_t check = atomic_load_explicit(&known->check, memory_order_relaxed);
		found = !((check ^ stack ^ hash.high) | (stack ^ hash.low) >> 32) ? (uint32_t)stack : found;
	}
	return found - 1;
}

/// STACK is less than UINT32_MAX. Another chain may be forgotten for it.
void chain_cache_add(struct chain_cache *cache, struct chain_hash hash, uint32_t stack);
