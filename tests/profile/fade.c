#include "profile/fade.h"
#include "unit.h"

enum {
	PERIOD = 1000
};

/// Each place has a stack and two frames of its own.
static void add_samples(struct profile *profile, uint64_t place, uint64_t samples)
{
	uint32_t leaf = profile_frame(profile, &(struct frame){ { .offset = 2 * place } });
	uint32_t caller = profile_frame(profile, &(struct frame){ { .offset = 2 * place + 1 } });
	struct pile_key key = { profile_context(profile, &(struct context_key){ 0 }, 0), leaf,
				profile_stack(profile, &caller, 1), true };
	assert_ok(profile_add(profile, &(struct pile){ key, { samples, samples * PERIOD } }, 1));
}

static void refresh(struct profile *shown, const struct profile *fresh, uint64_t number)
{
	SCOPED(profile) old = *shown;
	*shown = (struct profile){ 0 };
	assert_ok(profile_fade(&old, fresh, number, shown));
}

/// Of the places from FIRST on.
static uint64_t samples_from(const struct profile *profile, uint64_t first)
{
	uint64_t samples = 0;
	FOR_EACH(pile, &profile->piles) {
		uint64_t offset = profile->frames.items[pile->key.leaf].key.offset;
		assert_int_equal(profile->frames.items[chain_frame(profile, pile, 1)].key.offset, offset + 1);
		assert_int_equal(pile->sum.period, pile->sum.samples * PERIOD);
		samples += offset >= 2 * first ? pile->sum.samples : 0;
	}
	return samples;
}

static void what_is_spread_thin_fades_as_fast_as_what_is_not(void **state)
{
	SCOPED(profile) shown = { 0 };
	add_samples(&shown, 0, 4096);
	for (uint64_t place = 1; place <= 4096; place++)
		add_samples(&shown, place, 1);
	for (uint64_t number = 0; number < 4; number++)
		refresh(&shown, &(struct profile){ 0 }, number);
	const uint64_t expected = 7 * 7 * 7 * 7;
	assert_in_range(samples_from(&shown, 1), expected - 4, expected + 4);
	assert_in_range(samples_from(&shown, 0), 2 * expected - 4, 2 * expected + 4);
}

static void all_is_gone_in_the_end(void **state)
{
	SCOPED(profile) shown = { 0 };
	for (uint64_t place = 0; place < 20; place++)
		add_samples(&shown, place, 1 + place * place);
	for (uint64_t number = 0; number < 200; number++)
		refresh(&shown, &(struct profile){ 0 }, number);
	assert_int_equal(shown.piles.count + shown.frames.count + shown.stacks.count + shown.contexts.count, 0);
}

static void stacks_that_never_repeat_do_not_pile_up(void **state)
{
	SCOPED(profile) shown = { 0 };
	for (uint64_t number = 0, place = 0; number < 4; number++) {
		SCOPED(profile) fresh = { 0 };
		for (size_t i = 0; i < MOST_FADING_PILES * 2 / 3; i++)
			add_samples(&fresh, place++, 1);
		refresh(&shown, &fresh, number);
		assert_in_range(samples_from(&shown, 0), MOST_FADING_PILES / 2, MOST_FADING_PILES);
		assert_int_equal(shown.stacks.count, shown.piles.count);
		assert_int_equal(shown.frames.count, 2 * shown.piles.count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_spread_thin_fades_as_fast_as_what_is_not),
		cmocka_unit_test(all_is_gone_in_the_end),
		cmocka_unit_test(stacks_that_never_repeat_do_not_pile_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
