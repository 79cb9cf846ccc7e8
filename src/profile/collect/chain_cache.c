#include "profile/collect/chain_cache.h"

#include "base/hash.h"
#include "base/pages.h"

#include <sys/auxv.h>

enum {
	FEWEST_SETS = 1 << 15,
	MOST_SETS = 1 << 18,
	WORKERS_FOR_FEWEST = 4,
	/// The kernel gives every process this many.
	RANDOM_BYTES = 16
};

struct chain_cache *chain_cache_new(unsigned workers)
{
	size_t sets = FEWEST_SETS;
	while (sets < MOST_SETS && sets / FEWEST_SETS * WORKERS_FOR_FEWEST < workers)
		sets *= 2;
	struct chain_cache *cache = cache_alloc(sizeof(*cache) + sets * sizeof(*cache->sets));
	if (!cache)
		return NULL;
	cache->mask = sets - 1;
	uint64_t seed =
		hash_bytes((const void *)getauxval(AT_RANDOM), RANDOM_BYTES); // NOLINT(performance-no-int-to-ptr)
	for (uint64_t i = 0; i < HASHED_WORDS; i++)
		cache->secret[i] = XXH3_64bits_withSeed(&i, sizeof(i), seed);
	return cache;
}

/// The NH hash of UMAC: one multiplication for two frames. Two chains collide under at most one secret in 2^64.
static inline struct chain_hash hash_words(const uint64_t *secret, struct words chain)
{
#ifdef __SIZEOF_INT128__
	if (LIKELY(chain.count < HASHED_WORDS)) {
		unsigned __int128 sum = 0;
		size_t at = 0;
		for (; at + 1 < chain.count; at += 2)
			sum += (unsigned __int128)(word_at(chain, at) + secret[at]) *
			       (word_at(chain, at + 1) + secret[at + 1]);
		uint64_t last = chain.count % 2 ? word_at(chain, at) : 0;
		sum += (unsigned __int128)(last + secret[at]) * (chain.count + secret[at + 1]);
		return (struct chain_hash){ sum, sum >> 64 };
	}
#endif
	XXH128_hash_t hash = XXH3_128bits_withSecret(chain.bytes, chain.count * sizeof(uint64_t), secret,
						     HASHED_WORDS * sizeof(*secret));
	return (struct chain_hash){ hash.low64, hash.high64 };
}

struct chain_hash chain_hash_of(const struct chain_cache *cache, struct words chain, struct chain_hash setting)
{
	struct chain_hash hash = hash_words(cache->secret, chain);
	hash.high += setting.high;
	// Each step can be undone, so none adds a collision.
	hash.low = hash_mix(hash_mix(0, hash.high), hash.low + setting.low);
	return hash;
}

void chain_cache_add(struct chain_cache *cache, struct chain_hash hash, uint32_t stack)
{
	struct known_chain *set = cache->sets[hash.low & cache->mask];
	size_t way = 0;
	while (way < CHAIN_WAYS && atomic_load_explicit(&set[way].stack, memory_order_relaxed))
		way++;
	struct known_chain *known = &set[way < CHAIN_WAYS ? way : hash.high % CHAIN_WAYS];
	uint64_t word = hash.low >> 32 << 32 | (stack + 1);
	atomic_store_explicit(&known->stack, word, memory_order_relaxed);
	atomic_store_explicit(&known->check, word ^ hash.high, memory_order_relaxed);
}
