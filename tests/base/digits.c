#include "base/digits.h"
#include "base/cursor.h"
#include "base/protobuf.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	MOST_WIDTH = 40,
	MARGIN = 16,
	UNTOUCHED = '#'
};

struct page {
	char letters[MARGIN + MOST_WIDTH + DIGITS_SLACK + MARGIN];
};

static char *blank(struct page *page)
{
	return (char *)memset(page->letters, UNTOUCHED, sizeof(page->letters)) + MARGIN;
}

/// Nothing but the text and its slack was written.
static void assert_written(const struct page *page, const char *end, const char *expected)
{
	const char *start = page->letters + MARGIN;
	assert_int_equal(end - start, strlen(expected));
	assert_memory_equal(start, expected, strlen(expected));
	bool spoiled = false;
	for (const char *at = page->letters; at < page->letters + sizeof(page->letters); at++)
		spoiled |= (at < start || at >= end + DIGITS_SLACK) && *at != UNTOUCHED;
	assert_false(spoiled);
}

static void check_every_width(uint64_t value)
{
	struct page page;
	char expected[MOST_WIDTH + 1];
	for (int width = MOST_WIDTH; width >= 0; width--) {
		snprintf(expected, sizeof(expected), "%*" PRIu64, width, value);
		assert_written(&page, put_decimal(blank(&page), value, width, ' '), expected);
		snprintf(expected, sizeof(expected), "%0*" PRIx64, width, value);
		assert_written(&page, put_hex(blank(&page), value, width, '0'), expected);
	}
}

static void numbers_next_to_a_change_of_length_look_as_printf_makes_them(void **state)
{
	for (uint64_t i = 0, power = 1; i < MOST_DECIMAL_DIGITS; i++, power *= 10)
		for (uint64_t near = 0; near < 3; near++)
			check_every_width(power + near - 1);
	for (unsigned bit = 0; bit < 64; bit++)
		for (uint64_t near = 0; near < 3; near++)
			check_every_width(BIT(bit) + near - 1);
	check_every_width(UINT64_MAX);
}

static void dividing_by_multiplying_is_exact_in_both_halves(void **state)
{
	struct page page;
	char expected[16];
	for (uint32_t half = 0; half < 10000; half++) {
		uint32_t value = half * 10000 + half * 7919 % 10000;
		snprintf(expected, sizeof(expected), "%08" PRIu32, value);
		assert_written(&page, put_digits(blank(&page), value, 8), expected);
	}
}

static void fewer_digits_keep_their_leading_zeros(void **state)
{
	struct page page;
	assert_written(&page, put_digits(blank(&page), 0, 1), "0");
	assert_written(&page, put_digits(blank(&page), 7, 3), "007");
	assert_written(&page, put_digits(blank(&page), 999999, 6), "999999");
}

static void a_number_of_any_length_is_read_back_however_near_the_end_it_is(void **state)
{
	for (unsigned bits = 0; bits < 64; bits++) {
		const uint64_t values[] = { BIT(bits), BIT(bits) - 1, 0xb5a5c3e1f00f9d27 >> bits };
		for (size_t i = 0; i < COUNT_OF(values); i++) {
			uint8_t bytes[24];
			memset(bytes, 0xff, sizeof(bytes));
			size_t length = proto_encode(values[i], bytes);
			for (size_t size = 0; size <= sizeof(bytes); size++) {
				struct cursor cursor = cursor_over(bytes, size);
				uint64_t value = cursor_uleb(&cursor);
				assert_int_equal(cursor.overrun, size < length);
				assert_true(size < length || (value == values[i] && cursor.at == bytes + length));
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_next_to_a_change_of_length_look_as_printf_makes_them),
		cmocka_unit_test(dividing_by_multiplying_is_exact_in_both_halves),
		cmocka_unit_test(fewer_digits_keep_their_leading_zeros),
		cmocka_unit_test(a_number_of_any_length_is_read_back_however_near_the_end_it_is),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
