// Syntax that needs no PMU. test_events.py holds the attrs against perf's.
#include "base/text.h"
#include "event/parsing.h"

#include <linux/hw_breakpoint.h>

#define BARE_MACHINE                                        \
	{                                                   \
		.roots = { "/nonexistent", "/nonexistent" } \
	}

static void names_ignore_letter_case_and_spaces(void **state)
{
	SCOPED(event_list) list = BARE_MACHINE;
	struct event *event = parse(&list, " CPU-Cycles ,\tllc-LOAD-misses, { cs , faults/ period = 5 / } \r\n", 4);
	assert_string_equal(event[0].name, "CPU-Cycles");
	assert_int_equal(event[0].attr.type, PERF_TYPE_HARDWARE);
	assert_int_equal(event[1].attr.config, 0x10002);
	assert_int_equal(event[3].attr.sample_period, 5);
}

static void terms_say_what_they_decided(void **state)
{
	SCOPED(event_list) list = BARE_MACHINE;
	struct event *event = parse(&list, "cs/freq=99,name='a,b/c',call-graph=dwarf,stack-size=100,no-inherit/u", 1);
	assert_string_equal(event->name, "a,b/c");
	assert_true(event->attr.freq && event->attr.sample_freq == 99 && !event->attr.inherit);
	assert_string_equal(event->call_graph, "dwarf");
	assert_int_equal(event->stack_size, 104);
	assert_int_equal(event->given, GIVEN_RATE | GIVEN_NAME | GIVEN_INHERIT | GIVEN_PRIVILEGE);
	assert_int_equal(parse(&list, "cs", 1)->given, 0);
}

static void a_group_adds_its_modifiers_to_its_members(void **state)
{
	SCOPED(event_list) list = BARE_MACHINE;
	struct event *event = parse(&list, "cs,pair{cycles:kp,faults}:upDSW,cs", 4);
	assert_string_equal(event[1].group_name, "pair");
	assert_string_equal(event[1].name, "cycles:kp");
	assert_true(event[1].group_size == 2 && event[2].group_size == 0 && event[2].leader == 1);
	assert_true(!event[1].attr.exclude_kernel && !event[1].attr.exclude_user && event[1].attr.precise_ip == 2);
	assert_true(event[2].attr.exclude_kernel && event[2].attr.precise_ip == 1);
	assert_true(event[1].attr.pinned && !event[2].attr.pinned && event[2].sample_read && event[2].weak_group);
	assert_true(event[3].group_size == 1 && event[3].leader == 3 && !event[3].attr.exclude_kernel);
}

static void a_breakpoint_has_an_address_a_length_and_an_access(void **state)
{
	SCOPED(event_list) list = BARE_MACHINE;
	struct event *event = parse(&list, "mem:0x1000/8:w:u,mem:4096,mem:0x20/2/name=two/", 3);
	assert_string_equal(event[0].name, "mem:0x1000/8:w:u");
	assert_true(event[0].attr.bp_len == 8 && event[0].attr.bp_type == HW_BREAKPOINT_W &&
		    event[0].attr.exclude_kernel);
	assert_true(event[1].attr.bp_addr == 0x1000 && event[1].attr.bp_type == HW_BREAKPOINT_RW);
	assert_true(event[2].attr.bp_len == 2 && !strcmp(event[2].name, "two"));
}

static void a_mistake_gets_a_caret_and_the_nearest_name(void **state)
{
	SCOPED(event_list) list = BARE_MACHINE;
	static const char *const cases[][3] = {
		{ "cs,cylces", "   ^", "Did you mean cycles?" },
		{ "L1-dcache-lods:u", "^", "L1-dcache-loads" },
		{ "iTLB-stores", "^", "no event" },
		{ "cycles:ux", "        ^", "not a modifier" },
		{ "cycles:pppp", "          ^", "most precise" },
		{ "cycles:b", "       ^", "lacks" },
		{ "cycles:", "       ^", "modifier is missing" },
		{ "cs/perod=1/", "   ^", "Did you mean period?" },
		{ "cs/period=x/", "          ^", "needs a number" },
		{ "cs/period/", "   ^", "lacks its value" },
		{ "cs/period=1", "           ^", "closing slash" },
		{ "cs/aux-output/", "   ^", "lacks perf's term" },
		{ "cs/call-graph=x/", "              ^", "fp, dwarf" },
		{ "cs,,faults", "   ^", "event is missing" },
		{ "", "^", "event is missing" },
		{ "cs faults", "   ^", "comma" },
		{ "{cs,faults", "          ^", "closing brace" },
		{ "{cs,{faults}}", "    ^", "cannot hold a group" },
		{ "cs}", "  ^", "closes nothing" },
		{ "mem:zz", "    ^", "address" },
		{ "mem:0x10:wx", "         ^", "either code" },
		{ "cpu/event=1/", "^", "no hardware counters" },
		{ "sched:sched_switch", "^", "mount -t tracefs" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_mistake(&list, cases[i][0], cases[i][1], cases[i][2]);
	assert_fails_with(event_list_parse(&list, "{cs,faults:D}"), "not a leader");
}

static void a_fallback_marks_the_name_as_perf_does(void **state)
{
	SCOPED(event_list) list = BARE_MACHINE;
	static const char *const cases[][2] = {
		{ "cs", "cs:u" },
		{ "cycles:pp", "cycles:ppu" },
		{ "cs/period=1/", "cs/period=1/u" },
		{ "mem:0x10:w", "mem:0x10:w:u" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct event *event = parse(&list, cases[i][0], 1);
		assert_ok(event_list_mark(&list, event, "u"));
		assert_string_equal(event->name, cases[i][1]);
	}
}

static void any_text_gives_whole_groups_or_a_caret_inside_it(void **state)
{
	static const char *const pieces[] = {
		"cs",	  "cycles", "r1a", "mem:0x10", "duration_time",
		"period", "name",   "=",   "=8",       ",",
		",",	  "/",	    "/",   ":",	       "u",
		"p",	  "{",	    "}",   "'",	       " ",
		"\xff",
	};
	uint64_t seed = 1;
	unsigned taken = 0;
	for (int round = 0; round < 3000; round++) {
		SCOPED(text) text = { 0 };
		for (uint64_t count = next_random(&seed) % 7; count; count--)
			text_put(&text, pieces[next_random(&seed) % COUNT_OF(pieces)]);
		SCOPED(event_list) list = BARE_MACHINE;
		OWNED(stint_error) error = event_list_parse(&list, text_string(&text));
		size_t column = 0, grouped = 0;
		assert_true(!error || (error_source(error, &column) && column <= text.count && !list.count));
		FOR_EACH(event, &list)
			grouped += event->group_size;
		assert_int_equal(grouped, list.count);
		taken += !error;
	}
	assert_true(taken > 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_ignore_letter_case_and_spaces),
		cmocka_unit_test(terms_say_what_they_decided),
		cmocka_unit_test(a_group_adds_its_modifiers_to_its_members),
		cmocka_unit_test(a_breakpoint_has_an_address_a_length_and_an_access),
		cmocka_unit_test(a_mistake_gets_a_caret_and_the_nearest_name),
		cmocka_unit_test(a_fallback_marks_the_name_as_perf_does),
		cmocka_unit_test(any_text_gives_whole_groups_or_a_caret_inside_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
