#include "base/word_map.h"
#include "base/words.h"
#include "unit.h"

static void a_count_that_wraps_is_an_overrun(void **state)
{
	const uint64_t record[] = { (1ULL << 61) + 1, 0x401000 }; // The count times 8 wraps to 8.
	struct cursor body = cursor_over(record, sizeof(record));
	assert_null(cursor_take(&body, cursor_u64(&body), sizeof(uint64_t)));
	assert_true(body.overrun);
	assert_int_equal(cursor_u64(&body), 0);
}

static void a_string_without_its_end_is_an_overrun(void **state)
{
	struct cursor body = cursor_over("ab\0cd", 5);
	assert_string_equal(cursor_string(&body), "ab");
	assert_string_equal(cursor_string(&body), "");
	assert_true(body.overrun);
}

struct pair {
	uint64_t key, value;
};

static void a_set_agrees_with_an_array_under_random_changes(void **state)
{
	enum {
		KEYS = 500
	};
	uint64_t expected[KEYS] = { 0 }, seed = 1;
	SET(struct pair) set = { 0 };
	for (uint64_t step = 1; step < 100000; step++) {
		uint64_t key = next_random(&seed) % KEYS;
		struct pair *pair = SET_FIND(&set, key << 12);
		assert_int_equal(pair ? pair->value : 0, expected[key]);
		if (pair && next_random(&seed) % 2) {
			SET_REMOVE(&set, pair);
			expected[key] = 0;
		} else {
			SET_ADD(&set, key << 12)->value = expected[key] = step;
		}
	}
	SET_RELEASE(&set);
}

static void equal_texts_are_interned_once(void **state)
{
	SCOPED(strings) strings = { 0 };
	const char *name = strings_intern(&strings, "main", 4);
	assert_ptr_equal(strings_intern(&strings, "mainly", 4), name);
	assert_string_equal(strings_intern(&strings, "main", 3), "mai");
}

static void a_set_takes_many_keys_at_once_as_it_would_one_by_one(void **state)
{
	SET(struct pair) many = { 0 }, single = { 0 };
	uint64_t seed = 2;
	for (size_t round = 0; round < 500; round++) {
		struct pair pairs[MOST_ADDED_AT_ONCE];
		uint32_t positions[MOST_ADDED_AT_ONCE] = { 0 };
		size_t count = round % (MOST_ADDED_AT_ONCE + 1);
		for (size_t i = 0; i < MOST_ADDED_AT_ONCE; i++)
			pairs[i] = (struct pair){ next_random(&seed) % (10 * round + 1), 1 };
		assert_true(SET_ADD_MANY(&many, pairs, count, positions));
		for (size_t i = 0; i < count; i++) {
			const struct pair *added = SET_ADD(&single, pairs[i].key);
			assert_int_equal(positions[i], added - single.items);
		}
	}
	assert_int_equal(many.count, single.count);
	assert_memory_equal(many.items, single.items, many.count * sizeof(struct pair));
	SET_RELEASE(&many);
	SET_RELEASE(&single);
}

static void a_word_map_agrees_with_an_array_as_it_grows_and_is_cleared(void **state)
{
	enum {
		KEYS = 1 << 16
	};
	SCOPED(word_map) map = { 0 };
	uint64_t seed = 3;
	// Keys differ in their lowest bits, in their middle, or only at the top.
	for (unsigned shift = 0; shift < 48; shift += 23) {
		AUTO_FREE uint64_t *expected = calloc(KEYS, sizeof(*expected));
		size_t count = 0;
		for (uint64_t step = 1; step <= KEYS; step++) {
			uint64_t number = next_random(&seed) % KEYS, key = (number + 1) << shift;
			assert_true(word_map_reserve(&map, 1));
			struct word_pair *slot = word_map_slot(&map, key);
			assert_int_equal(slot->word, expected[number] ? key : 0);
			assert_int_equal(slot->value, expected[number]);
			count += !expected[number];
			word_map_put(&map, slot, key, expected[number] = step);
		}
		assert_int_equal(map.count, count);
		word_map_clear(&map);
	}
}

static void a_word_map_has_a_free_slot_after_all_that_was_reserved(void **state)
{
	for (size_t more = 0; more < 100000; more += more / 3 + 1) {
		SCOPED(word_map) map = { 0 };
		assert_true(word_map_reserve(&map, more));
		assert_true(map.size > more);
	}
}

static void sorting_by_words_is_stable_whichever_bits_differ(void **state)
{
	const uint64_t masks[] = { 0, 1, BIT(63) | 1, 0xff0000ff00, UINT64_MAX };
	const size_t counts[] = { 0, 1, 2, 300, 5000 };
	uint64_t seed = 4;
	for (size_t round = 0; round < COUNT_OF(masks) * COUNT_OF(counts); round++) {
		size_t count = counts[round % COUNT_OF(counts)];
		AUTO_FREE struct word_pair *memory = calloc(3 * count + 1, sizeof(*memory));
		struct word_pair *items = memory + count, *spare = items + count;
		for (size_t i = 0; i < count; i++) {
			uint64_t high = next_random(&seed) << 32, word = high ^ next_random(&seed);
			memory[i] = items[i] = (struct word_pair){ word & masks[round / COUNT_OF(counts)], i };
		}
		sort_by_word(&items, &spare, count);
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(items[i].word, memory[items[i].value].word);
			assert_true(!i || items[i - 1].word < items[i].word ||
				    (items[i - 1].word == items[i].word && items[i - 1].value < items[i].value));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_count_that_wraps_is_an_overrun),
		cmocka_unit_test(a_string_without_its_end_is_an_overrun),
		cmocka_unit_test(a_set_agrees_with_an_array_under_random_changes),
		cmocka_unit_test(equal_texts_are_interned_once),
		cmocka_unit_test(a_set_takes_many_keys_at_once_as_it_would_one_by_one),
		cmocka_unit_test(a_word_map_agrees_with_an_array_as_it_grows_and_is_cleared),
		cmocka_unit_test(a_word_map_has_a_free_slot_after_all_that_was_reserved),
		cmocka_unit_test(sorting_by_words_is_stable_whichever_bits_differ),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
