#include "machine/span_cache.h"
#include "unit.h"

#define FOUR_GIB BIT(32)

static uint64_t key_at(struct span_cache *cache, const struct scene *scene, uint64_t address)
{
	const struct keyed_span *span = span_around(cache, scene, address);
	assert_true(span && keyed_span_has(span, address));
	return address + span->to_key;
}

static void check_key(const struct span_cache *cache, const struct scene *scene, uint64_t address, uint64_t key)
{
	struct place expected = place_in(scene->space, address, scene->moment), found = place_of_key(cache, key);
	assert_true(key && !(key & KEY_FLAG));
	assert_ptr_equal(found.binary, expected.binary);
	assert_int_equal(found.offset, expected.offset);
	assert_int_equal(found.address, cache->tells_addresses ? address : 0);
	assert_int_equal(owner_of_key(cache, key)->key.kind, scene->kind);
}

/// Just before or after a multiple of 4 GiB, at either end of the address space.
static uint64_t near_a_border(uint64_t *seed)
{
	uint64_t border = (next_random(seed) % 8 - 4) * FOUR_GIB;
	return border + next_random(seed) % 64 - 32;
}

static void a_key_leads_back_to_its_place_on_both_sides_of_every_4_gib(void **state)
{
	enum {
		MOMENTS = 12
	};
	char binaries[3];
	for (uint64_t round = 1; round <= 40; round++) {
		uint64_t seed = round;
		struct space *space = space_new(NULL, 1, 0);
		for (moment_t now = 1; now < MOMENTS; now++) {
			struct mapping mapping = { (struct binary *)&binaries[now % 3], .born = now };
			mapping.bias = near_a_border(&seed);
			mapping.start = near_a_border(&seed);
			assert_ok(space_map(space, near_a_border(&seed) % (4 * FOUR_GIB), mapping));
		}
		SCOPED(span_cache) cache = { .tells_addresses = round % 2 };
		for (int i = 0; i < 2000; i++) {
			struct scene scene = scene_in(i % 50 ? space : NULL, i / 100 % MOMENTS, next_random(&seed) % 2);
			uint64_t address = near_a_border(&seed);
			check_key(&cache, &scene, address, key_at(&cache, &scene, address));
			const struct keyed_span *span = span_around(&cache, &scene, address);
			check_key(&cache, &scene, span->first, span->first + span->to_key);
			check_key(&cache, &scene, span->first + span->reach, span->first + span->reach + span->to_key);
			if (i % 700 == 0)
				span_cache_clear(&cache);
		}
		space_let_go(space);
	}
}

static void processes_share_the_key_of_a_place_unless_addresses_count(void **state)
{
	struct space *first = space_new(NULL, 1, 0), *second = space_new(NULL, 2, 0);
	assert_ok(space_map(first, 0x1000, (struct mapping){ (struct binary *)first, 0x4000, 0x4000, 1 }));
	assert_ok(space_map(second, 0x1000, (struct mapping){ (struct binary *)first, 0x9000, 0x9000, 2 }));
	const struct scene here = scene_in(first, 2, 0), there = scene_in(second, 2, 0);
	SCOPED(span_cache) by_place = { 0 }, by_address = { .tells_addresses = true };
	assert_int_equal(key_at(&by_place, &here, 0x4010), key_at(&by_place, &there, 0x9010));
	assert_int_not_equal(key_at(&by_address, &here, 0x4010), key_at(&by_address, &there, 0x9010));
	space_let_go(first);
	space_let_go(second);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_key_leads_back_to_its_place_on_both_sides_of_every_4_gib),
		cmocka_unit_test(processes_share_the_key_of_a_place_unless_addresses_count),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
