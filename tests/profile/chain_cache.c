#include "profile/collect/chain_cache.h"
#include "base/hash.h"
#include "base/workers.h"
#include "unit.h"

enum {
	LONGEST = HASHED_WORDS + 3
};

static struct chain_hash hash_of(const struct chain_cache *cache, const uint64_t *frames, size_t depth,
				 struct chain_hash setting)
{
	return chain_hash_of(cache, (struct words){ (const uint8_t *)frames, depth }, setting);
}

/// Neighbouring numbers make chains that are as alike as two can be.
static struct chain_hash hash_of_number(const struct chain_cache *cache, uint64_t number)
{
	const uint64_t frames[] = { 0x401000 + number % 64, 0x402000 + number / 64 % 64, 0x403000 };
	return hash_of(cache, frames, COUNT_OF(frames), (struct chain_hash){ 0, number / 64 / 64 });
}

static void any_change_makes_another_chain(void **state)
{
	AUTO_FREE struct chain_cache *cache = chain_cache_new(1);
	const struct chain_hash plain = { 0 };
	uint64_t frames[LONGEST] = { 0 };
	for (size_t depth = 0; depth <= LONGEST; depth++) {
		assert_int_equal(chain_cache_find(cache, hash_of(cache, frames, depth, plain)), UINT32_MAX);
		chain_cache_add(cache, hash_of(cache, frames, depth, plain), depth);
		for (size_t at = 0; at < depth; at++) {
			frames[at] = BIT((at + depth) % 64);
			assert_int_equal(chain_cache_find(cache, hash_of(cache, frames, depth, plain)), UINT32_MAX);
			frames[at] = 0;
		}
		const struct chain_hash others[] = { { 1, 0 }, { 0, 1 }, { BIT(32), 0 }, { 0, BIT(32) } };
		for (size_t i = 0; i < COUNT_OF(others); i++)
			assert_int_equal(chain_cache_find(cache, hash_of(cache, frames, depth, others[i])), UINT32_MAX);
	}
	for (size_t depth = 0; depth <= LONGEST; depth++)
		assert_int_equal(chain_cache_find(cache, hash_of(cache, frames, depth, plain)), depth);
}

/// NH multiplies each frame plus its word of the secret with the next, so whoever knows a word can hide a frame.
static void a_secret_that_was_worked_out_beforehand_hides_no_frame(void **state)
{
	AUTO_FREE struct chain_cache *cache = chain_cache_new(1);
	const uint64_t zero = 0, hider = -hash_bytes(&zero, sizeof(zero));
	chain_cache_add(cache, hash_of(cache, (uint64_t[]){ hider, 1 }, 2, (struct chain_hash){ 0 }), 1);
	struct chain_hash other = hash_of(cache, (uint64_t[]){ hider, 2 }, 2, (struct chain_hash){ 0 });
	assert_int_equal(chain_cache_find(cache, other), UINT32_MAX);
}

static void a_full_cache_forgets_but_never_confuses(void **state)
{
	AUTO_FREE struct chain_cache *cache = chain_cache_new(1);
	const uint32_t room = (cache->mask + 1) * CHAIN_WAYS, chains = 3 * room, first_stack = UINT32_MAX - chains;
	for (uint32_t number = 0; number < chains; number++)
		chain_cache_add(cache, hash_of_number(cache, number), first_stack + number);
	size_t right = 0, wrong = 0;
	for (uint32_t number = 0; number < chains; number++) {
		uint32_t stack = chain_cache_find(cache, hash_of_number(cache, number));
		right += stack == first_stack + number;
		wrong += stack != first_stack + number && stack != UINT32_MAX;
	}
	assert_int_equal(wrong, 0);
	assert_in_range(right, room / 10 * 9, room);
}

static void halves_of_two_entries_are_neither(void **state)
{
	AUTO_FREE struct chain_cache *cache = chain_cache_new(1);
	struct chain_hash first = hash_of_number(cache, 1), second = hash_of_number(cache, 2);
	first.low &= ~(uint64_t)cache->mask;
	second.low &= ~(uint64_t)cache->mask;
	chain_cache_add(cache, first, 1);
	chain_cache_add(cache, second, 2);
	uint64_t check = cache->sets[0][0].check;
	cache->sets[0][0].check = cache->sets[0][1].check;
	cache->sets[0][1].check = check;
	assert_int_equal(chain_cache_find(cache, first), UINT32_MAX);
	assert_int_equal(chain_cache_find(cache, second), UINT32_MAX);
}

/// All chains fall in one set, and each task has its own number for each chain's stack.
static struct stint_error *crowd_one_set(void *context, size_t task, unsigned worker)
{
	enum {
		CHAINS = 2 * CHAIN_WAYS
	};
	struct chain_cache *cache = context;
	uint64_t seed = task;
	for (int i = 0; i < 100000; i++) {
		uint32_t number = next_random(&seed) % CHAINS;
		struct chain_hash hash = hash_of_number(cache, number);
		hash.low &= ~(uint64_t)cache->mask;
		uint32_t stack = chain_cache_find(cache, hash);
		if (stack == UINT32_MAX)
			chain_cache_add(cache, hash, task * CHAINS + number);
		else if (stack % CHAINS != number)
			return error_new(STINT_ERROR_SYSTEM, "chain %u has the stack of chain %u", number,
					 stack % CHAINS);
	}
	return NULL;
}

static void workers_that_write_over_each_other_get_no_wrong_stack(void **state)
{
	OWNED(workers) workers = NULL;
	assert_ok(workers_new(4, &workers));
	AUTO_FREE struct chain_cache *cache = chain_cache_new(4);
	assert_ok(workers_run(workers, 4, crowd_one_set, cache));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_change_makes_another_chain),
		cmocka_unit_test(a_secret_that_was_worked_out_beforehand_hides_no_frame),
		cmocka_unit_test(a_full_cache_forgets_but_never_confuses),
		cmocka_unit_test(halves_of_two_entries_are_neither),
		cmocka_unit_test(workers_that_write_over_each_other_get_no_wrong_stack),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
