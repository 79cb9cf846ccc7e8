#include "trace_reference.h"

#include <arpa/inet.h>
#include <stdio.h>

#define FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

// clang-format off
static const char fields[] = "name: event\nID: 7\nformat:\n"
	FIELD("unsigned short common_type", 0, 2, 0) "\n"
	FIELD("s8 tiny", 2, 1, 1)
	FIELD("int number", 4, 4, 1)
	FIELD("u64 wide", 8, 8, 0)
	FIELD("const char * pointer", 16, 8, 0)
	FIELD("char comm[8]", 24, 8, 0)
	FIELD("__u8 bytes[28]", 32, 28, 0)
	FIELD("__data_loc char[] path", 60, 4, 0)
	FIELD("__rel_loc char[] near", 64, 4, 0)
	FIELD("__data_loc u32[] words", 68, 4, 0)
	FIELD("__u8 mac[6]", 72, 6, 0)
	FIELD("__u8 four[4]", 78, 4, 0)
	FIELD("__u8 sixteen[16]", 82, 16, 0);
// clang-format on

struct payload {
	uint16_t type;
	int8_t tiny;
	int32_t number;
	uint64_t wide, pointer;
	char comm[8];
	uint8_t bytes[28];
	uint32_t path, near, words;
	uint8_t mac[6], four[4], sixteen[16];
	char rest[22];
};

static const char strings[] = "0xffffffff82000010 : \"Start tick\"\n0xffffffff82000000 : \"a line\\n\"\n";

static const struct payload example = {
	.type = 7,
	.tiny = -3,
	.number = -20,
	.wide = 0x123456789,
	.pointer = 0xffffffff82000010,
	.comm = "eightful",
	.bytes = { AF_INET, 0, 0x1f, 0x90, 10, 0, 0, 1 },
	.path = 5 << 16 | offsetof(struct payload, rest),
	.near = 4 << 16 | (offsetof(struct payload, rest) + 1 - offsetof(struct payload, words)),
	.words = 8 << 16 | (offsetof(struct payload, rest) + 5),
	.mac = { 0xa, 0xb, 0xc, 1, 2, 3 },
	.four = { 192, 168, 0, 1 },
	.sixteen = { 0x20, 0x01, 0xd, 0xb8, [15] = 1 },
	.rest = "/tmp\0\x0f\x01\0\0\2\0\0",
};

static void open_format(struct compared *both, const char *print_fmt, bool big_endian, bool in_library_too)
{
	SCOPED(text) format = { 0 };
	text_format(&format, "%s\nprint fmt: %s\n", fields, print_fmt);
	const struct format_file file = { "system", cursor_over(format.items, format.count) };
	compared_open(both, &file, strings, big_endian);
	if (in_library_too)
		compared_open_library(both, &file, strings);
}

static void assert_prints(const char *print_fmt, const struct payload *payload, const char *expected)
{
	SCOPED(compared) both;
	open_format(&both, print_fmt, false, false);
	memcpy(both.payload, payload, both.size = sizeof(*payload));
	if (strcmp(our_text(&both), expected) != 0)
		fail_msg("%s gave '%s', not '%s'", print_fmt, both.ours.items, expected);
}

/// The answers are those of the kernel's printk-formats.rst.
static void each_form_is_printed_as_the_kernel_prints_it(void **state)
{
	static const char *const cases[][2] = {
		{ "\"%s|%s|%s\", REC->comm, __get_str(path), __get_rel_str(near)", "eightful|/tmp|tmp" },
		{ "\"%.*s|%-6s|%*s\", 3, REC->comm, __get_str(path), -5, \"a\"", "eig|/tmp  |a    " },
		{ "\"%s\", REC->pointer", "Start tick" },
		{ "\"%c%c%c\", REC->number ? 'Y' : 'N', REC->comm[1], 65", "YiA" },
		{ "\"100%% a\\tb\tc\\n\"", "100% a\tb\tc" },
		{ "\"%pM %pMF %pmR\", REC->mac, REC->mac, REC->mac",
		  "0a:0b:0c:01:02:03 0a-0b-0c-01-02-03 0302010c0b0a" },
		{ "\"%pI4 %pi4 %pI4l\", REC->four, REC->four, REC->four", "192.168.0.1 192.168.000.001 1.0.168.192" },
		{ "\"%pI6c %pI6\", REC->sixteen, REC->sixteen", "2001:db8::1 2001:0db8:0000:0000:0000:0000:0000:0001" },
		{ "\"%pISpc %pIS\", REC->bytes, REC->bytes", "10.0.0.1:8080 10.0.0.1" },
		{ "\"%pU %pUL\", REC->sixteen, REC->sixteen",
		  "20010db8-0000-0000-0000-000000000001 B80D0120-0000-0000-0000-000000000001" },
		{ "\"%*phD %4phN\", 3, REC->mac, __get_dynamic_array(path)", "0a-0b-0c 2f746d70" },
		{ "\"%*pbl %s\", 64, __get_dynamic_array(words), __get_cpumask(words)", "0-3,8,33 0-3,8,33" },
		{ "\"%s\", __get_bitmask(words)", "00000002,0000010f" },
		{ "\"%s\", __print_array(__get_dynamic_array(words), __get_dynamic_array_len(words) / 4, 4)",
		  "{0x10f,0x2}" },
		{ "\"%s\", __print_array(__get_dynamic_array(words), 1, sizeof(u64))", "{0x20000010f}" },
		{ "\"%s %s\", __print_hex(REC->mac, 2), __print_hex_str(REC->mac, 3)", "0a 0b 0a0b0c" },
		{ "\"%s\", __print_flags(REC->wide, \"|\", { 1, \"A\" }, { 2, \"B\" }, { 8, \"D\" })",
		  "A|D|0x123456780" },
		{ "\"%s\", __print_symbolic(REC->comm[0], { 1, \"one\" }, { 101, \"e\" })", "e" },
		{ "\"%d %d\", !REC->wide ? 0 : REC->four[1], REC->four[REC->tiny & 2]", "168 192" },
		{ "\"%+d % d %hhd %d\", 5, 5, REC->tiny, REC->tiny", "+5  5 -3 -3" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_prints(cases[i][0], &example, cases[i][1]);
}

static void what_leads_outside_a_field_is_cut_and_division_by_zero_is_zero(void **state)
{
	assert_prints("\"%s\", __print_hex(REC->four, 1000000)", &example, "c0 a8 00 01");
	assert_prints("\"%s\", __print_array(REC->four, 1000000, 2)", &example, "{0xa8c0,0x100}");
	assert_prints("\"%d %d\", REC->four[REC->wide], REC->four[4]", &example, "0 0");
	assert_prints("\"%pI6c\", REC->four", &example, "INVALIDIPv6");
	assert_prints("\"%d %d\", 7 / REC->sixteen[8], 7 % REC->sixteen[8]", &example, "0 0");
	assert_prints("\"%d %d\", 1 / 0, 1 % (1 - 1)", &example, "0 0");
	assert_prints("\"%d %d\", 64 % -REC->sixteen[8], 1 ? 0 : (REC->four)[9]", &example, "0 0");
	struct payload payload = example;
	payload.path = UINT32_MAX;
	assert_prints("\"<%s>\", __get_str(path)", &payload, "<>");
}

static void a_format_that_makes_no_sense_gives_each_field_by_name(void **state)
{
	static const char *const formats[] = { "\"%d\", unknown(REC->number)",
					       "\"%d %d\", 1",
					       "\"%d\", REC->absent",
					       "\"%n\", 1",
					       "\"%s\", __print_symbolic(REC->absent, { 1, \"a\" })",
					       "\"%s\", __print_symbolic(1, { 1 / 0, \"a\" })",
					       "\"%d\", R%C->n",
					       "\"%d\", 1 ? 2" };
	static const char start[] = "[FAILED TO PARSE] tiny=-3 number=-20 wide=4886718345 pointer=0xffffffff82000010 "
				    "comm=eightful bytes=ARRAY[02, 00, 1f,";
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		SCOPED(compared) both;
		open_format(&both, formats[i], false, false);
		memcpy(both.payload, &example, both.size = sizeof(example));
		assert_memory_equal(our_text(&both), start, strlen(start));
	}
}

static void neither_payload_nor_format_commands_a_terminal(void **state)
{
	struct payload payload = example;
	memcpy(payload.comm, "\033[2J\n\t\xc3\xa9", sizeof(payload.comm));
	assert_prints("\"%s\\r\\n.\", REC->comm", &payload, "\\x1b[2J\\x0a\\x09\xc3\xa9\\x0d\\x0a.");
	// Together these bytes would turn the text around.
	assert_prints("\"%c%c%c\", 226, 128, 174", &payload, "\\xe2\\x80\\xae");
}

#define ONE_OF(seed, ...) \
	((const char *[]){ __VA_ARGS__ }[next_random(seed) % COUNT_OF(((const char *[]){ __VA_ARGS__ }))])

static void numbers_are_padded_as_printf_pads_them(void **state)
{
	uint64_t seed = 1;
	for (int round = 0; round < 5000; round++) {
		const char *length = ONE_OF(&seed, "", "h", "hh", "l", "ll", "z");
		char conversion[32], print_fmt[64], expected[128];
		snprintf(conversion, sizeof(conversion), "%%%s%s%s%s%s%s", ONE_OF(&seed, "", "", "-", "+", " "),
			 ONE_OF(&seed, "", "#", "0", "#0"), ONE_OF(&seed, "", "1", "7", "40"),
			 ONE_OF(&seed, "", "", ".0", ".3", ".35"), length, ONE_OF(&seed, "d", "i", "u", "x", "X", "o"));
		struct payload payload = { 7, .wide = made_up_number(&seed, ANY_NUMBERS) };
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
		if (*length == 'l' || *length == 'z')
			snprintf(expected, sizeof(expected), conversion, payload.wide);
		else
			snprintf(expected, sizeof(expected), conversion, (int)payload.wide);
#pragma GCC diagnostic pop
		snprintf(print_fmt, sizeof(print_fmt), "\"%s\", REC->wide", conversion);
		assert_prints(print_fmt, &payload, expected);
	}
}

static void make_up_number_term(struct text *out, uint64_t *seed, int depth)
{
	unsigned kind = depth ? next_random(seed) % 6 : 0;
	if (!kind) {
		text_put(out, ONE_OF(seed, "REC->tiny", "REC->number", "REC->wide", "(REC->bytes[3])",
				     "(REC->mac[(REC->tiny & 3)])", "__get_dynamic_array_len(words)", "0", "3", "0xf0",
				     "1UL"));
		return;
	}
	text_put(out,
		 kind == 1 ? ONE_OF(seed, "(~", "(!", "(-", "((u8)", "((int)", "((unsigned short)", "((long)") : "(");
	make_up_number_term(out, seed, depth - 1);
	if (kind == 2) {
		text_put(out, " ? ");
		make_up_number_term(out, seed, depth - 1);
		text_put(out, " : ");
	} else if (kind > 3) {
		text_format(out, " %s ",
			    ONE_OF(seed, "+", "-", "*", "&", "|", "&&", "||", "==", "!=", "<", ">", "<=", ">="));
	}
	if (kind == 3)
		text_put(out, ONE_OF(seed, " / 7", " % 1000", " << 3", " >> 20", " / 7 * 3", " * 9 / 2 + 1"));
	else if (kind != 1)
		make_up_number_term(out, seed, depth - 1);
	text_char(out, ')');
}

static void make_up_value(struct text *string, struct text *arguments, uint64_t *seed)
{
	static const char *const fixed[][2] = {
		{ "%s", "REC->comm" },	    { "%-12s", "__get_str(path)" },   { "%5.3s", "__get_rel_str(near)" },
		{ "%pS", "REC->wide" },	    { "%ps", "(void *)REC->wide" },   { "%p", "REC->pointer" },
		{ "%pM", "REC->mac" },	    { "%pI4", "REC->four" },	      { "%pI6c", "REC->sixteen" },
		{ "%pUl", "REC->sixteen" }, { "%s", "__get_bitmask(words)" }, { "%s", "__print_hex(REC->bytes, 9)" },
	};
	static const char *const around_number[][3] = {
		{ "%d", "", "" },
		{ "%#llx", "", "" },
		{ "%5lu", "", "" },
		{ "%s", "", " ? \"yes\" : REC->comm" },
		{ "%-4s", "__print_symbolic(", ", { 0, \"zero\" }, { 1, \"one\" }, { (1 << 1), \"two\" })" },
		{ "%s", "__print_flags(",
		  ", \"|\", { 0, \"Z\" }, { 3, \"AB\" }, { 1, \"A\" }, { 0x10, \"E\" }, { -1, \"none\" })" },
	};
	if (next_random(seed) % 3 == 0) {
		const char *const *pair = fixed[next_random(seed) % COUNT_OF(fixed)];
		text_format(string, " v=%s", pair[0]);
		text_format(arguments, ", %s", pair[1]);
		return;
	}
	const char *const *parts = around_number[next_random(seed) % COUNT_OF(around_number)];
	text_format(string, " n=%s", parts[0]);
	text_format(arguments, ", %s", parts[1]);
	make_up_number_term(arguments, seed, 3);
	text_put(arguments, parts[2]);
}

static void made_up_formats_print_as_libtraceevent_prints_them_in_either_byte_order(void **state)
{
	uint64_t seed = 2;
	for (int round = 0; round < 2000; round++) {
		SCOPED(text) string = { 0 }, arguments = { 0 };
		text_char(&string, '"');
		for (int i = 0; i < 3; i++)
			make_up_value(&string, &arguments, &seed);
		text_format(&string, "\"%s", text_string(&arguments));
		SCOPED(compared) both;
		open_format(&both, text_string(&string), round % 2, true);
		for (int i = 0; i < 10; i++) {
			make_up_payload(&both, &seed, ANY_NUMBERS);
			if (strcmp(our_text(&both), their_text(&both)) != 0 || strstr(both.ours.items, "FAILED"))
				fail_msg("%s\nours:   %s\ntheirs: %s", string.items, both.ours.items,
					 both.theirs.items);
		}
	}
}

static void short_ipv6_addresses_are_those_of_inet_ntop(void **state)
{
	uint64_t seed = 3;
	for (int round = 0; round < 2000; round++) {
		struct payload payload = { 7 };
		for (size_t i = 0; i < sizeof(payload.sixteen); i += 2)
			store_u16(payload.sixteen + i, next_random(&seed) % 3	? 0
						       : next_random(&seed) % 2 ? 0xffff
										: 0x100);
		char expected[INET6_ADDRSTRLEN];
		inet_ntop(AF_INET6, payload.sixteen, expected, sizeof(expected));
		// The kernel has no dotted form for the obsolete compatible addresses.
		if (!IN6_IS_ADDR_V4COMPAT(memcpy(&(struct in6_addr){ 0 }, payload.sixteen, sizeof(payload.sixteen))))
			assert_prints("\"%pI6c\", REC->sixteen", &payload, expected);
	}
}

static void kernel_strings_are_found_by_their_exact_address(void **state)
{
	static const char list[] = "0x20 : \"b\\n\"\nnonsense\n0x30 : \"\n\n0x10 : \"a \\\"q\\\"\"\n0x40 : \"cut";
	SCOPED(arena) arena = { 0 };
	struct traced_kernel kernel = { 0 };
	assert_ok(traced_kernel_read_strings(&kernel, &arena, cursor_over(list, strlen(list))));
	assert_int_equal(kernel.string_count, 2);
	assert_string_equal(traced_kernel_string(&kernel, 0x10), "a \\\"q\\\"");
	assert_string_equal(traced_kernel_string(&kernel, 0x20), "b");
	assert_null(traced_kernel_string(&kernel, 0x11));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_is_printed_as_the_kernel_prints_it),
		cmocka_unit_test(what_leads_outside_a_field_is_cut_and_division_by_zero_is_zero),
		cmocka_unit_test(a_format_that_makes_no_sense_gives_each_field_by_name),
		cmocka_unit_test(neither_payload_nor_format_commands_a_terminal),
		cmocka_unit_test(numbers_are_padded_as_printf_pads_them),
		cmocka_unit_test(made_up_formats_print_as_libtraceevent_prints_them_in_either_byte_order),
		cmocka_unit_test(short_ipv6_addresses_are_those_of_inet_ntop),
		cmocka_unit_test(kernel_strings_are_found_by_their_exact_address),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
