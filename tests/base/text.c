#include "base/text.h"
#include "base/spelling.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

static void numbers_look_as_printf_makes_them(void **state)
{
	uint64_t seed = 7;
	for (int i = 0; i < 20000; i++) {
		uint64_t value = (next_random(&seed) << 32 ^ next_random(&seed)) >> next_random(&seed) % 64;
		int width = (int)(next_random(&seed) % 40);
		char expected[256];
		snprintf(expected, sizeof(expected), "%*" PRIu64 "%0*" PRIx64 "%*" PRId64, width, value, width, value,
			 width - 20, (int64_t)value);
		SCOPED(text) text = { 0 };
		text_decimal(&text, value, width, ' ');
		text_hex(&text, value, width, '0');
		text_signed(&text, (int64_t)value, width - 20);
		assert_string_equal(text_string(&text), expected);
	}
}

static void control_characters_in_a_name_are_escaped(void **state)
{
	SCOPED(text) text = { 0 };
	text_name(&text, "a\n\033[m\xc2\x9b\xc3\xa9", 23);
	assert_string_equal(text_string(&text), "  a\\x0a\\x1b[m\\xc2\\x9b\xc3\xa9");
}

static void a_control_character_is_found_anywhere_in_a_long_name(void **state)
{
	for (int letter = 1; letter < 256; letter++) {
		for (size_t at = 0; at < 19; at++) {
			char name[] = "a name of ~19 bytes";
			name[at] = (char)letter;
			SCOPED(text) text = { 0 };
			text_name(&text, name, 0);
			assert_int_equal(text.count,
					 letter < ' ' || (letter >= 0x7f && letter < 0xa0) || letter == 0xad ? 22 : 19);
		}
	}
}

static void json_strings_are_valid_whatever_the_bytes(void **state)
{
	SCOPED(text) text = { 0 };
	text_json_string(&text, "\"\\\n\xc3\xa9\xc3");
	assert_string_equal(text_string(&text), "\"\\\"\\\\\\u000a\xc3\xa9\\ufffd\"");
}

static void only_a_near_word_is_suggested(void **state)
{
	struct spelling near = { .typed = "reprot" }, far = { .typed = "annotate" };
	const char *valid[] = { "record", "report", "script" };
	for (size_t i = 0; i < COUNT_OF(valid); i++) {
		spelling_offer(&near, valid[i]);
		spelling_offer(&far, valid[i]);
	}
	assert_string_equal(near.nearest, "report");
	assert_null(far.nearest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_look_as_printf_makes_them),
		cmocka_unit_test(control_characters_in_a_name_are_escaped),
		cmocka_unit_test(a_control_character_is_found_anywhere_in_a_long_name),
		cmocka_unit_test(json_strings_are_valid_whatever_the_bytes),
		cmocka_unit_test(only_a_near_word_is_suggested),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
