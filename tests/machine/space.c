#include "machine/space.h"
#include "unit.h"

enum {
	SPACES = 6,
	ADDRESSES = 64,
	MOMENTS = 300
};

/// What each address of each space held at each moment: the bias of its mapping, or 0.
typedef uint16_t history[SPACES][MOMENTS][ADDRESSES];

static void map_at_random(struct space *space, uint16_t *addresses, moment_t now, uint64_t *seed)
{
	uint64_t start = next_random(seed) % ADDRESSES, length = next_random(seed) % (ADDRESSES - start + 1);
	// Few biases, so that some mappings repeat what is there. A bias of 0 makes a hole.
	uint64_t bias = next_random(seed) % 5;
	struct mapping mapping = { bias ? (struct binary *)space : NULL, bias, start, now };
	assert_ok(space_map(space, length, mapping));
	for (uint64_t address = start; address < start + length; address++)
		addresses[address] = bias;
}

static void check_history(struct space **spaces, const moment_t *born, size_t count, history expected)
{
	for (size_t i = 0; i < count; i++) {
		for (moment_t moment = born[i]; moment < MOMENTS; moment++) {
			for (uint64_t address = 0; address < ADDRESSES; address++) {
				const struct mapping *found = space_find(spaces[i], address, moment);
				assert_int_equal(found ? found->bias : 0, expected[i][moment][address]);
				struct space_span span = space_find_span(spaces[i], address, moment);
				assert_in_range(address, span.first, span.last);
				uint64_t last = MIN(span.last, ADDRESSES - 1),
					 other = span.first + moment % (last - span.first + 1);
				assert_int_equal(span.bias, expected[i][moment][other]);
			}
			if (moment > born[i] && space_view(spaces[i], moment) == space_view(spaces[i], moment - 1))
				assert_memory_equal(expected[i][moment], expected[i][moment - 1],
						    sizeof(expected[i][moment]));
		}
	}
}

static void every_moment_agrees_with_a_copy_of_the_whole_space(void **state)
{
	for (uint64_t round = 1; round <= 10; round++) {
		uint64_t seed = round;
		history expected = { 0 };
		struct space *spaces[SPACES] = { space_new(NULL, 1, 0) };
		moment_t born[SPACES] = { 0 };
		size_t count = 1;
		for (moment_t now = 1; now < MOMENTS; now++) {
			for (size_t i = 0; i < count; i++)
				memcpy(expected[i][now], expected[i][now - 1], sizeof(expected[i][now]));
			size_t chosen = next_random(&seed) % count;
			if (count < SPACES && next_random(&seed) % 10 == 0) {
				memcpy(expected[count][now], expected[chosen][now], sizeof(expected[count][now]));
				spaces[count] = space_new(spaces[chosen], count + 1, now);
				born[count++] = now;
			} else {
				map_at_random(spaces[chosen], expected[chosen][now], now, &seed);
			}
		}
		check_history(spaces, born, count, expected);
		for (size_t i = 0; i < count; i++)
			space_let_go(spaces[i]);
	}
}

static void a_length_that_wraps_ends_at_the_top(void **state)
{
	struct space *space = space_new(NULL, 1, 0);
	assert_ok(space_map(space, UINT64_MAX, (struct mapping){ (struct binary *)space, .start = 0x1000, .born = 1 }));
	assert_non_null(space_find(space, UINT64_MAX - 1, 1));
	assert_null(space_find(space, 0xfff, 1));
	space_let_go(space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_moment_agrees_with_a_copy_of_the_whole_space),
		cmocka_unit_test(a_length_that_wraps_ends_at_the_top),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
