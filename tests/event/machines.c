// Machines that are described by a sysfs tree. The configs are those of the makers' manuals.
#include "base/file.h"
#include "event/catalog.h"
#include "event/parsing.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

/// Each line is "PMU/FILE CONTENTS".
static const char *const hybrid[] = {
	"cpu_core/type 4",
	"cpu_core/cpus 0-7",
	"cpu_core/format/event config:0-7",
	"cpu_core/format/umask config:8-15",
	"cpu_core/format/cmask config:24-31",
	"cpu_core/format/inv config:23",
	"cpu_core/format/ldlat config1:0-15",
	"cpu_core/events/cpu-cycles event=0x3c",
	"cpu_core/events/mem-loads event=0xcd,umask=0x1,ldlat=3",
	"cpu_core/events/slots event=0x00,umask=0x4",
	"cpu_atom/type 10",
	"cpu_atom/cpus 8-15",
	"cpu_atom/format/event config:0-7",
	"cpu_atom/format/umask config:8-15",
	"cpu_atom/format/ldlat config1:0-15",
	"cpu_atom/events/mem-loads event=0xd0,umask=0x5,ldlat=3",
	NULL,
};

#define MEMORY_BOX(name, type)                                                                                       \
	name "/type " type, name "/cpumask 0,28", name "/format/event config:0-7", name "/format/umask config:8-15", \
		name "/events/cas_count_read event=0x04,umask=0x03",                                                 \
		name "/events/cas_count_read.scale 6.103515625e-5", name "/events/cas_count_read.unit MiB"

static const char *const server[] = {
	"cpu/type 4",
	"cpu/format/event config:0-7",
	"cpu/format/umask config:8-15",
	MEMORY_BOX("uncore_imc_0", "20"),
	MEMORY_BOX("uncore_imc_10", "22"),
	MEMORY_BOX("uncore_imc_2", "21"),
	"uncore_imc_free_running_0/type 30",
	"uncore_imc_free_running_0/cpumask 0,28",
	"power/type 11",
	"power/cpumask 0,28",
	"power/format/event config:0-7",
	"power/events/energy-pkg event=0x02",
	"power/events/energy-pkg.scale 2.3283064365386962890625e-10",
	"power/events/energy-pkg.unit Joules",
	"power/events/by-domain event=?",
	"msr/type 9",
	"msr/format/event config:0-63",
	"msr/events/tsc event=0x00",
	NULL,
};

static const char *const zen[] = {
	"cpu/type 4",
	"cpu/format/event config:0-7,32-35",
	"cpu/format/umask config:8-15",
	"cpu/format/odd config:9-3",
	"ibs_op/type 11",
	"ibs_op/format/cnt_ctl config:19",
	"ibs_op/format/l3missonly config:16",
	"ibs_op/format/swfilt config2:0",
	"ibs_fetch/type 10",
	"ibs_fetch/format/rand_en config:57",
	NULL,
};

struct machine {
	struct event_list list;
	struct notes notes;
	struct text told;
	char root[32];
};

static void keep_note(void *context, enum note_level level, const char *message)
{
	text_put(context, message);
}

static void write_file(const char *root, const char *line)
{
	SCOPED(text) path = { 0 };
	const char *contents = strchr(line, ' ') + 1;
	text_format(&path, "%s/bus/event_source/devices/%.*s", root, (int)(contents - 1 - line), line);
	text_string(&path);
	for (char *slash = strchr(path.items + strlen(root) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path.items, 0700);
		*slash = '/';
	}
	AUTO_CLOSE int fd = open(path.items, O_WRONLY | O_CREAT, 0600);
	assert_true(dprintf(fd, "%s\n", contents) > 0);
}

static int describe_machine(void **state)
{
	struct machine *machine = calloc(1, sizeof(*machine));
	*machine = (struct machine){ .root = "/tmp/stint-sysfs-XXXXXX",
				     .notes = { keep_note, .context = &machine->told } };
	assert_non_null(mkdtemp(machine->root));
	for (const char *const *line = *state; *line; line++)
		write_file(machine->root, *line);
	machine->list = (struct event_list){ .roots = { machine->root, machine->root }, .notes = &machine->notes };
	*state = machine;
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static int forget_machine(void **state)
{
	AUTO_FREE struct machine *machine = *state;
	event_list_release(&machine->list);
	text_release(&machine->told);
	return nftw(machine->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_event(const struct event *event, const char *name, uint32_t type, uint64_t config, const char *cpus)
{
	assert_string_equal(event->name, name);
	assert_int_equal(event->attr.type, type);
	assert_int_equal(event->attr.config, config);
	assert_string_equal(event->cpus ?: "any", cpus);
}

static void a_generic_event_becomes_one_for_each_kind_of_core(void **state)
{
	struct event_list *list = *state;
	assert_true(event_list_is_hybrid(list));
	struct event *event = parse(list, "instructions:u,LLC-load-misses/period=9/,r1a8,cpu-clock", 7);
	assert_event(&event[0], "cpu_atom/instructions/u", PERF_TYPE_HARDWARE, 0xa00000001, "8-15");
	assert_event(&event[1], "cpu_core/instructions/u", PERF_TYPE_HARDWARE, 0x400000001, "0-7");
	assert_event(&event[3], "cpu_core/LLC-load-misses,period=9/", PERF_TYPE_HW_CACHE, 0x400010002, "0-7");
	assert_event(&event[4], "cpu_atom/r1a8/", 10, 0x1a8, "8-15");
	assert_event(&event[6], "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "any");
	assert_true(event[0].attr.exclude_kernel && event[1].attr.exclude_kernel && event[2].attr.sample_period == 9);
	assert_true(event[0].origin == event[1].origin && event[1].origin != event[2].origin);
}

static void an_event_can_be_kept_to_one_kind_of_core(void **state)
{
	struct event_list *list = *state;
	assert_event(parse(list, "cpu_atom/cycles/", 1), "cpu_atom/cycles/", PERF_TYPE_HARDWARE, 0xa00000000, "8-15");
	assert_event(parse(list, "slots", 1), "cpu_core/slots/", 4, 0x400, "0-7");
	assert_int_equal(parse(list, "cpu_core/cpu-cycles,cmask=16,inv/", 1)->attr.config, 0x1080003c);
	struct event *loads = parse(list, "cpu/ldlat=30,mem-loads/P", 2);
	assert_event(&loads[0], "cpu_atom/ldlat=30,mem-loads/P", 10, 0x5d0, "8-15");
	assert_event(&loads[1], "cpu_core/ldlat=30,mem-loads/P", 4, 0x1cd, "0-7");
	assert_true(loads[1].attr.config1 == 30 && loads[1].most_precise);
}

static void a_group_is_split_by_kind_of_core_and_says_so(void **state)
{
	struct machine *machine = *state;
	struct event *event = parse(&machine->list, "{cycles,instructions}:S", 4);
	static const char *const names[] = { "cpu_atom/cycles/", "cpu_atom/instructions/", "cpu_core/cycles/",
					     "cpu_core/instructions/" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		assert_string_equal(event[i].name, names[i]);
		assert_true(event[i].leader == i / 2 * 2 && event[i].group_size == (i % 2 ? 0 : 2) &&
			    event[i].sample_read);
	}
	assert_non_null(strstr(text_string(&machine->told), "{cycles,instructions} is split into 2 groups"));
}

static void an_uncore_name_stands_for_every_box(void **state)
{
	struct event_list *list = *state;
	static const char *const spellings[] = { "uncore_imc/cas_count_read/", "imc/CAS_COUNT_READ/", "cas_count_read",
						 "uncore_imc_[0-9]*/event=cas_count_read/" };
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		struct event *boxes = parse(list, spellings[i], 3);
		for (uint32_t box = 0; box < 3; box++) {
			assert_event(&boxes[box], spellings[i], 20 + box, 0x304, "0,28");
			assert_true(boxes[box].uncore && !boxes[box].can_sample &&
				    boxes[box].scale == 64.0 / (1 << 20));
			assert_string_equal(boxes[box].unit, "MiB");
		}
	}
	assert_int_equal(parse(list, "uncore_imc_2/event=1/", 1)->attr.type, 21);
	assert_true(parse(list, "power/energy-pkg/", 1)->scale == 1.0 / (1ULL << 32));
	assert_event(parse(list, "cycles", 1), "cycles", PERF_TYPE_HARDWARE, 0, "any");
}

static void a_group_holds_one_hardware_pmu_and_any_software(void **state)
{
	struct machine *machine = *state;
	struct event *event = parse(&machine->list, "{msr/tsc/,cpu-clock,cycles}", 3);
	assert_true(event->group_size == 3 && !event->can_sample && !machine->told.count);
	event = parse(&machine->list, "{cycles,power/energy-pkg/,cs,instructions}", 4);
	assert_true(event[0].group_size == 3 && event[3].group_size == 1 && event[3].uncore);
	assert_non_null(strstr(text_string(&machine->told), "cpu, power"));
}

static void a_mistake_in_terms_names_the_pmus_own(void **state)
{
	struct event_list *list = *state;
	assert_mistake(list, "cpu/evnet=1/", "    ^", "Did you mean event?");
	assert_mistake(list, "cpu/zzzzzzzz=1/", "    ^", "event, umask");
	assert_mistake(list, "cpu/umask=256/", "          ^", "at most 255");
	assert_mistake(list, "power/energy-pgk/", "      ^", "Did you mean energy-pkg?");
	assert_mistake(list, "powr/energy-pkg/", "^", "Did you mean power?");
	assert_mistake(list, "cpu/cycles,instructions/", "           ^", "second event");
	assert_mistake(list, "power/by-domain/", "^", "needs a value for event");
	assert_int_equal(parse(list, "power/by-domain,event=3/", 1)->attr.config, 3);
}

static void every_listed_name_can_be_parsed(void **state)
{
	struct event_list *list = *state;
	SCOPED(catalog) catalog = { 0 };
	assert_ok(catalog_fill(&catalog, &list->roots, ~(BIT(KIND_TRACEPOINT) | BIT(KIND_VENDOR))));
	size_t from_sysfs = 0;
	FOR_EACH(entry, &catalog) {
		assert_ok(event_list_parse(list, entry->name));
		assert_ok(event_list_parse(list, entry->alias ?: entry->name));
		from_sysfs += entry->kind == KIND_PMU;
	}
	assert_int_equal(from_sysfs, 4);
}

static void a_format_may_be_in_several_pieces(void **state)
{
	struct event_list *list = *state;
	assert_int_equal(parse(list, "cpu/event=0x28f,umask=0x03/", 1)->attr.config, 0x20000038f);
	assert_mistake(list, "cpu/event=0x1000/", "          ^", "0xfff");
	assert_fails_with(event_list_parse(list, "cpu/odd=1/"), "format/odd is not like");
}

static void ibs_samples_with_its_own_formats(void **state)
{
	struct event_list *list = *state;
	struct event *event =
		parse(list, "ibs_op//,ibs_op/cnt_ctl=1,l3missonly,swfilt,period=65536/u,ibs_fetch/rand_en=1/", 3);
	assert_event(&event[0], "ibs_op//", 11, 0, "any");
	// Its driver refuses an attr with any exclude bit that swfilt does not cover.
	assert_true(event[0].can_sample && !event[0].attr.exclude_guest && !event[0].attr.exclude_hv);
	assert_true(event[1].attr.config == 0x90000 && event[1].attr.config2 == 1 &&
		    event[1].attr.sample_period == 65536);
	assert_event(&event[2], "ibs_fetch/rand_en=1/", 10, BIT(57), "any");
}

#define ON(machine, test) \
	cmocka_unit_test_prestate_setup_teardown(test, describe_machine, forget_machine, (void *)(machine))

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON(hybrid, a_generic_event_becomes_one_for_each_kind_of_core),
		ON(hybrid, an_event_can_be_kept_to_one_kind_of_core),
		ON(hybrid, a_group_is_split_by_kind_of_core_and_says_so),
		ON(hybrid, every_listed_name_can_be_parsed),
		ON(server, an_uncore_name_stands_for_every_box),
		ON(server, a_group_holds_one_hardware_pmu_and_any_software),
		ON(server, a_mistake_in_terms_names_the_pmus_own),
		ON(zen, a_format_may_be_in_several_pieces),
		ON(zen, ibs_samples_with_its_own_formats),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
