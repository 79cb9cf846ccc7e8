// Counts of machines that we lack, from raw readings to CSV. The answers are worked out by hand.
#include "count/metrics/constants.h"
#include "render/stat/stat.h"
#include "unit.h"

#include <math.h>

#define CELLS(...) (struct cell[]){ __VA_ARGS__ }, COUNT_OF(((struct cell[]){ __VA_ARGS__ }))
#define ON_CPU(number, ...)                                          \
	{                                                            \
		.cpu = (number), .tid = -1, .total = { __VA_ARGS__ } \
	}
#define ON_TASK(...)                                          \
	{                                                     \
		.cpu = -1, .tid = 7, .total = { __VA_ARGS__ } \
	}

static struct event *add(struct tally *tally, const char *name, uint32_t type, uint64_t config,
			 const struct cell *cells, size_t count)
{
	struct event event = {
		.name = name,
		.attr = { .type = type, .config = config },
		.origin = tally->count,
		.leader = tally->count,
		.scale = 1,
		.unit = "",
	};
	assert_ok(tally_add_event(tally, &event, true));
	for (size_t i = 0; i < count; i++)
		assert_true(VECTOR_PUSH(&VECTOR_LAST(tally)->cells, cells[i]));
	return &VECTOR_LAST(tally)->event;
}

static void assert_shown(struct sheet *sheet, struct stat_style style, const char *expected)
{
	sheet_finish(sheet);
	SCOPED(text) text = { 0 };
	stat_render_heading(sheet, &style, STAMP_NONE, &text);
	stat_render_rows(sheet, &style, STAMP_NONE, &text);
	assert_string_equal(text_string(&text), expected);
}

static void assert_csv(const struct tally *tally, struct sheet_options options, enum count_span span,
		       const char *expected)
{
	SCOPED(sheet) sheet = { .options = options };
	assert_ok(sheet_add(&sheet, tally, span));
	assert_shown(&sheet, (struct stat_style){ STAT_CSV, ",", .only_ratios = options.places_first }, expected);
}

static void each_cpu_is_scaled_before_the_sum(void **state)
{
	SCOPED(tally) tally = { 0 };
	add(&tally, "r1", PERF_TYPE_RAW, 1, CELLS(ON_CPU(0, 100, 1000, 300), ON_CPU(1, 10, 1000, 1000)));
	add(&tally, "r2", PERF_TYPE_RAW, 2, CELLS(ON_CPU(0, 0, 1000, 0)));
	assert_csv(&tally, (struct sheet_options){ 0 }, SPAN_WHOLE,
		   "343,,r1,1300,65.00,,\n<not counted>,,r2,0,0.00,,\n");
	assert_csv(&tally, (struct sheet_options){ .unscaled = true }, SPAN_WHOLE,
		   "110,,r1,1300,65.00,,\n<not counted>,,r2,0,0.00,,\n");
}

static void an_interval_takes_differences_before_scaling(void **state)
{
	SCOPED(tally) tally = { 0 };
	add(&tally, "r1", PERF_TYPE_RAW, 1, CELLS(ON_TASK(100, 1000, 1000)));
	add(&tally, "level", 12, 0, CELLS(ON_TASK(40, 1000, 1000)))->snapshot = true;
	tally_end_interval(&tally);
	tally.items[0].cells.items[0].total = (struct reading){ 150, 2000, 1250 };
	tally.items[1].cells.items[0].total = (struct reading){ 45, 2000, 2000 };
	assert_csv(&tally, (struct sheet_options){ 0 }, SPAN_LAST_INTERVAL,
		   "200,,r1,250,25.00,,\n45,,level,1000,100.00,,\n");
}

static void a_hybrid_total_is_not_scaled_twice(void **state)
{
	// The task spent 200 ns on small cores and 600 on large ones, and was multiplexed out for 200.
	SCOPED(tally) tally = { .elapsed_ns = 1000 };
	add(&tally, "cpu_atom/cycles/", PERF_TYPE_HARDWARE, 10ULL << 32, CELLS(ON_TASK(400, 1000, 200)));
	add(&tally, "cpu_core/cycles/", PERF_TYPE_HARDWARE, 4ULL << 32, CELLS(ON_TASK(2400, 1000, 600)))->origin = 0;
	add(&tally, "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, CELLS(ON_TASK(1000, 1000, 1000)));
	assert_csv(&tally, (struct sheet_options){ 0 }, SPAN_WHOLE,
		   "500,,cpu_atom/cycles/,200,20.00,2.000,GHz\n3000,,cpu_core/cycles/,600,60.00,4.000,GHz\n"
		   "1000,,task-clock,1000,100.00,1.000,CPUs utilized\n");
	assert_csv(&tally, (struct sheet_options){ .merge_cores = true }, SPAN_WHOLE,
		   "3500,,cpu/cycles/,800,80.00,3.500,GHz\n1000,,task-clock,1000,100.00,1.000,CPUs utilized\n");
}

static void a_ratio_divides_like_by_like(void **state)
{
	SCOPED(tally) tally = { 0 };
	add(&tally, "cycles:u", 0, PERF_COUNT_HW_CPU_CYCLES, CELLS(ON_TASK(50, 1, 1)))->attr.exclude_kernel = 1;
	add(&tally, "cycles", 0, PERF_COUNT_HW_CPU_CYCLES, CELLS(ON_TASK(200, 1, 1)));
	add(&tally, "instructions", 0, PERF_COUNT_HW_INSTRUCTIONS, CELLS(ON_TASK(300, 1, 1)));
	add(&tally, "dTLB-loads", PERF_TYPE_HW_CACHE, 3, CELLS(ON_TASK(80, 1, 1)));
	add(&tally, "dTLB-load-misses", PERF_TYPE_HW_CACHE, 0x10003, CELLS(ON_TASK(10, 1, 1)));
	add(&tally, "branch-misses", 0, PERF_COUNT_HW_BRANCH_MISSES, CELLS(ON_TASK(5, 1, 1)));
	assert_csv(&tally, (struct sheet_options){ .places_first = true }, SPAN_WHOLE,
		   "insn per cycle,% of all dTLB cache accesses,\n1.50,12.50,\n");
}

/// Two sockets, each one core of two threads, numbered as Intel numbers them.
static void add_two_sockets(struct tally *tally)
{
	for (int cpu = 0; cpu < 4; cpu++)
		assert_true(VECTOR_PUSH(&tally->topology,
					(struct cpu_site){ .socket = cpu % 2, .core = 5, .node = cpu % 2 }));
	add(tally, "r1", PERF_TYPE_RAW, 1,
	    CELLS(ON_CPU(0, 1, 9, 9), ON_CPU(1, 10, 9, 9), ON_CPU(2, 100, 9, 9), ON_CPU(3, 1000, 9, 9)));
}

static void counts_are_summed_by_topology(void **state)
{
	SCOPED(tally) tally = { 0 };
	add_two_sockets(&tally);
	assert_csv(&tally, (struct sheet_options){ BY_CORE }, SPAN_WHOLE,
		   "S0-D0-C5,2,101,,r1,18,100.00,,\nS1-D0-C5,2,1010,,r1,18,100.00,,\n");
	assert_csv(&tally, (struct sheet_options){ BY_NODE }, SPAN_WHOLE,
		   "N0,2,101,,r1,18,100.00,,\nN1,2,1010,,r1,18,100.00,,\n");
	tally.items[0].event.per_core = true;
	assert_csv(&tally, (struct sheet_options){ BY_CPU }, SPAN_WHOLE,
		   "S0-D0-C5,101,,r1,18,100.00,,\nS1-D0-C5,1010,,r1,18,100.00,,\n");
	assert_csv(&tally, (struct sheet_options){ BY_CPU, .core_sum_on_each_cpu = true }, SPAN_WHOLE,
		   "CPU0,101,,r1,18,100.00,,\nCPU1,1010,,r1,18,100.00,,\nCPU2,101,,r1,18,100.00,,\nCPU3,1010,,r1,18,"
		   "100.00,,\n");
}

static void uncore_boxes_are_summed_in_their_unit(void **state)
{
	SCOPED(tally) tally = { 0 };
	for (uint32_t box = 0; box < 2; box++) {
		struct event *event = add(&tally, "reads", 20 + box, 0x304, CELLS(ON_CPU(0, 3 + box, 9, 9)));
		*event = (struct event){
			"reads",	event->attr,   .pmu = box ? "imc_1" : "imc_0",
			.uncore = true, .scale = 0.25, .unit = "MiB",
		};
	}
	assert_csv(&tally, (struct sheet_options){ BY_SOCKET }, SPAN_WHOLE, "S0,2,1.75,MiB,reads,18,100.00,,\n");
	assert_csv(&tally, (struct sheet_options){ BY_CPU }, SPAN_WHOLE,
		   "CPU0,0.75,MiB,reads [imc_0],9,100.00,,\nCPU0,1.00,MiB,reads [imc_1],9,100.00,,\n");
}

static void runs_show_their_mean_and_its_standard_error(void **state)
{
	// 90, 100 and 110 have a standard deviation of 10, and 10 / sqrt(3) is 5.77.
	SCOPED(tally) tally = { 0 };
	add(&tally, "r1", PERF_TYPE_RAW, 1, CELLS(ON_TASK(0, 8, 4)));
	SCOPED(sheet) sheet = { 0 };
	for (uint64_t half = 45; half <= 55; half += 5) {
		tally.items[0].cells.items[0].total.value = half;
		assert_ok(sheet_add(&sheet, &tally, SPAN_WHOLE));
	}
	assert_shown(&sheet, (struct stat_style){ STAT_TEXT },
		     "               100      r1                              "
		     "                                        ( +-  5.77% )  (50.00%)\n");
}

static void a_formula_gets_the_number_of_sockets_that_its_row_sums(void **unused)
{
	const struct pmu_catalog none = { 0 };
	struct machine_constants machine = { &none, .cpus = 8, .cores = 4, .sockets = 2 };
	double sockets;
	assert_null(machine_constant(&machine, "SOCKET_COUNT", &sockets));
	assert_float_equal(sockets, 2, 0);
	machine.by_place = true;
	assert_null(machine_constant(&machine, "SOCKET_COUNT", &sockets));
	assert_true(isnan(sockets));
	machine.by_socket = true;
	assert_null(machine_constant(&machine, "SOCKET_COUNT", &sockets));
	assert_float_equal(sockets, 1, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_cpu_is_scaled_before_the_sum),
		cmocka_unit_test(an_interval_takes_differences_before_scaling),
		cmocka_unit_test(a_hybrid_total_is_not_scaled_twice),
		cmocka_unit_test(a_ratio_divides_like_by_like),
		cmocka_unit_test(counts_are_summed_by_topology),
		cmocka_unit_test(uncore_boxes_are_summed_in_their_unit),
		cmocka_unit_test(runs_show_their_mean_and_its_standard_error),
		cmocka_unit_test(a_formula_gets_the_number_of_sockets_that_its_row_sums),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
