// The expected texts are what perf 7.2 prints for the same attrs.
#include "event/describe.h"
#include "event/registers.h"
#include "unit.h"

static void an_attr_without_a_name_gets_perfs(void **state)
{
	static const struct {
		struct perf_event_attr attr;
		const char *name;
	} cases[] = {
		{ { .type = 0 }, "cycles" },
		{ { .type = 0, .config = 0x1200000000 }, "cpu/cycles/" },
		{ { .type = 0, .config = 10 }, "unknown-hardware" },
		{ { .type = 1, .exclude_user = 1 }, "cpu-clock:kh" },
		{ { .type = 1, .exclude_host = 1 }, "cpu-clock:G" },
		{ { .type = 1, .exclude_kernel = 1, .exclude_hv = 1, .precise_ip = 3, .exclude_guest = 1 },
		  "cpu-clock:upppH" },
		{ { .type = 3, .config = 0x200 }, "L1-dcache-prefetches" },
		{ { .type = 3, .config = 0x10100 }, "L1-dcache-store-misses" },
		{ { .type = 3, .config = 0x101 }, "invalid-cache" },
		{ { .type = 3, .config = 0x300 }, "unknown-ext-hardware-cache-op" },
		{ { .type = 4, .config = 0x1a8, .exclude_kernel = 1 }, "raw 0x1a8:uh" },
		{ { .type = 5, .bp_addr = 0x1000, .bp_type = 3 }, "mem:0x1000:rw" },
		{ { .type = 77, .config = 5 }, "unknown event PMU=77 config=0x5" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SCOPED(text) name = { 0 };
		event_attr_name(&cases[i].attr, &name);
		assert_string_equal(text_string(&name), cases[i].name);
	}
}

static void an_attr_is_described_up_to_its_stored_size(void **state)
{
	const struct perf_event_attr attr = {
		.type = 1,
		.size = 144,
		.config = 3,
		.sample_freq = 4000,
		.freq = 1,
		.precise_ip = 2,
		.mmap_data = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_REGS_INTR,
		.clockid = -1,
		.sample_regs_intr = 0xff0fff,
	};
	SCOPED(text) line = { 0 };
	event_attr_describe(&attr, PERF_ATTR_SIZE_VER3, NULL, ATTR_ON_ONE_LINE, &line);
	assert_string_equal(text_string(&line),
			    "type: 1 (PERF_TYPE_SOFTWARE), size: 144, config: 0x3 (PERF_COUNT_SW_CONTEXT_SWITCHES), "
			    "{ sample_period, sample_freq }: 4000, sample_type: IP|IDENTIFIER|REGS_INTR|DATA_SRC, "
			    "freq: 1, precise_ip: 2, mmap_data: 1, clockid: -1");
}

static void registers_are_named_both_ways(void **state)
{
	uint64_t mask;
	assert_ok(registers_parse("x86_64", "ax, R12,xmm1", &mask));
	assert_int_equal(mask, BIT(0) | BIT(20) | BIT(34) | BIT(35));
	SCOPED(text) names = { 0 };
	registers_list("x86_64", mask, &names);
	assert_string_equal(text_string(&names), "AX R12 XMM1 ");
	assert_string_equal(register_name("aarch64", 30), "lr");
	assert_string_equal(register_name("armv7l", 11), "fp");
	assert_string_equal(register_name("i686", 9), "FLAGS");
	assert_null(register_name("vax", 0));
	assert_fails_with(registers_parse("aarch64", "ax", &mask), "no register 'ax'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_attr_without_a_name_gets_perfs),
		cmocka_unit_test(an_attr_is_described_up_to_its_stored_size),
		cmocka_unit_test(registers_are_named_both_ways),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
