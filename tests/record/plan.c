// Attrs for hardware that the tests do not run on, which is described to them in a sysfs of their own.
#include "record/plan.h"

#include "base/file.h"
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

enum {
	CORE_TYPE = 4,
	ATOM_TYPE = 10,
	PMU_TYPE_SHIFT = 32
};

static char sysfs[] = "/tmp/stint-sysfs-XXXXXX";

static void describe(const char *machine, const char *file, const char *contents)
{
	SCOPED(text) path = { 0 };
	text_format(&path, "%s/%s/bus/event_source/devices/%s", sysfs, machine, file);
	text_string(&path);
	for (char *slash = path.items + strlen(sysfs); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path.items, 0700);
	}
	AUTO_CLOSE int fd = open(path.items, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	assert_ok(file_write(fd, contents, strlen(contents), file));
}

static int describe_machines(void **state)
{
	assert_non_null(mkdtemp(sysfs));
	describe("hybrid", "cpu_core/type", "4\n");
	describe("hybrid", "cpu_core/cpus", "0-3\n");
	describe("hybrid", "cpu_atom/type", "10\n");
	describe("hybrid", "cpu_atom/cpus", "4-7\n");
	describe("server", "cpu/type", "4\n");
	describe("server", "uncore_imc/type", "20\n");
	describe("server", "uncore_imc/cpumask", "0\n");
	describe("server", "uncore_imc/format/event", "config:0-7\n");
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static int forget_machines(void **state)
{
	return nftw(sysfs, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct stint_error *make_plan(const char *machine, const char *typed, struct sampling_options sampling,
				     struct event_list *events, struct plan *plan)
{
	events->roots.sysfs = arena_format(&events->arena, "%s/%s", sysfs, machine);
	if (typed)
		TRY(event_list_parse(events, typed));
	return plan_events(events, &(struct record_options){ sampling }, &(struct instruments){ 0 }, TARGET_COMMAND, 1,
			   plan);
}

static void a_hybrid_cpu_samples_on_both_kinds_of_core_and_a_dummy_tracks_on_all(void **state)
{
	SCOPED(event_list) events = { 0 };
	struct plan plan = { 0 };
	assert_ok(make_plan("hybrid", NULL, (struct sampling_options){ 0 }, &events, &plan));
	assert_int_equal(events.count, 3);
	uint64_t pmus = 0;
	for (const struct event *event = events.items; event < events.items + 2; event++) {
		pmus |= BIT(event->attr.config >> PMU_TYPE_SHIFT);
		assert_true(event->attr.freq && event->cpus && !event->attr.mmap);
	}
	assert_int_equal(pmus, BIT(CORE_TYPE) | BIT(ATOM_TYPE));
	const struct event *dummy = &events.items[2];
	assert_ptr_equal(plan.tracker, dummy);
	assert_true(event_is_dummy(dummy) && !dummy->cpus && !plan.unlisted);
	assert_true(dummy->attr.mmap2 && dummy->attr.comm && dummy->attr.task && dummy->attr.enable_on_exec);
}

static void an_uncore_event_only_counts_and_does_not_track(void **state)
{
	SCOPED(event_list) events = { 0 };
	struct plan plan = { 0 };
	assert_ok(make_plan("server", "uncore_imc/event=4/,cycles", (struct sampling_options){ 0 }, &events, &plan));
	assert_true(!events.items[0].attr.sample_period && !events.items[0].attr.freq && events.items[1].attr.freq);
	assert_ptr_equal(plan.tracker, &events.items[2]);
}

static void lbr_asks_for_the_users_call_stack(void **state)
{
	SCOPED(event_list) events = { 0 };
	struct sampling_options sampling = { .call_graph = { CALL_GRAPH_LBR } };
	assert_ok(make_plan("server", "cycles", sampling, &events, &(struct plan){ 0 }));
	const uint64_t fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK;
	assert_int_equal(events.items->attr.sample_type & fields, fields);
	// USER, CALL_STACK, NO_FLAGS, NO_CYCLES and HW_INDEX.
	assert_int_equal(events.items->attr.branch_sample_type, 0x2c801);

	SCOPED(event_list) again = { 0 };
	sampling.branches = PERF_SAMPLE_BRANCH_ANY;
	assert_fails_with(make_plan("server", "cycles", sampling, &again, &(struct plan){ 0 }), "either calls");
}

static void branches_are_asked_only_of_the_pmu_that_samples(void **state)
{
	SCOPED(event_list) events = { 0 };
	struct sampling_options sampling = { 0 };
	assert_ok(branch_filter_parse("u", &sampling.branches));
	assert_ok(make_plan("server", "{cycles,page-faults}:S", sampling, &events, &(struct plan){ 0 }));
	assert_int_equal(events.items[0].attr.branch_sample_type, PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY);
	assert_false(events.items[1].attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
	assert_true(events.items[0].attr.sample_type & events.items[1].attr.sample_type & PERF_SAMPLE_IDENTIFIER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hybrid_cpu_samples_on_both_kinds_of_core_and_a_dummy_tracks_on_all),
		cmocka_unit_test(an_uncore_event_only_counts_and_does_not_track),
		cmocka_unit_test(lbr_asks_for_the_users_call_stack),
		cmocka_unit_test(branches_are_asked_only_of_the_pmu_that_samples),
	};
	return cmocka_run_group_tests(tests, describe_machines, forget_machines);
}
