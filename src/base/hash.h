// Hashing. Values differ between byte orders and library versions: never store one.
#pragma once

#include "base/cursor.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/// Folds one more word into a hash. Every bit of both reaches the low bits of the result.
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	uint64_t mixed = (hash ^ word ^ (word >> 32)) * 0x9e3779b97f4a7c15ULL;
	return mixed ^ (mixed >> 29) ^ (mixed >> 47);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

/// For a small key whose size is a constant and a multiple of four.
static inline uint64_t hash_key(const void *key, size_t size)
{
	uint64_t hash = size;
	size_t at = 0;
	for (; at + 8 <= size; at += 8)
		hash = hash_mix(hash, load_u64((const uint8_t *)key + at));
	return at < size ? hash_mix(hash, load_u32((const uint8_t *)key + at)) : hash;
}
