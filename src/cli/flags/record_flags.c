#include "cli/flags/record_flags.h"

#include "base/words.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/flags/event_flags.h"
#include "cli/flags/refusals.h"
#include "cli/flags/target_flags.h"
#include "cli/flags/values.h"
#include "event/choice.h"
#include "event/registers.h"
#include "perfdata/compressor.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <sys/utsname.h>

#define LARGEST_RING_BYTES (1ULL << 32)

void record_flags_release(struct record_flags *flags)
{
	event_list_release(&flags->events);
	event_list_release(&flags->switch_events);
	VECTOR_RELEASE(&flags->options.schedule.changes);
}

static struct stint_error *parse_own_filter(const struct flag_use *use, void *field)
{
	char filter[32];
	snprintf(filter, sizeof(filter), "common_pid != %d", getpid());
	return use->negated ? NULL : event_list_filter(field, filter);
}

static struct stint_error *parse_preference(const struct flag_use *use, void *field)
{
	*(enum preference *)field = use->negated ? PREFER_NO : PREFER_YES;
	return NULL;
}

static struct stint_error *parse_opposite_preference(const struct flag_use *use, void *field)
{
	return parse_preference(&(struct flag_use){ .negated = !use->negated }, field);
}

static struct stint_error *parse_positive(const struct flag_use *use, void *field)
{
	TRY(parse_u64(use, field));
	uint64_t value = *(uint64_t *)field;
	return value && value <= INT64_MAX ? NULL : error_new(STINT_ERROR_USAGE, "it must be from 1 to 2^63 - 1");
}

static struct stint_error *parse_frequency(const struct flag_use *use, void *field)
{
	if (strcasecmp(use->text, "max") != 0)
		return parse_positive(use, field);
	*(uint64_t *)field = HIGHEST_FREQUENCY;
	return NULL;
}

static struct stint_error *parse_call_graph(const struct flag_use *use, void *field)
{
	struct record_flags *flags = field;
	flags->wants_chains = false;
	return call_graph_parse(use->negated ? "no" : use->text, &flags->options.sampling.call_graph);
}

static struct stint_error *take_setting(const struct setting *setting, const char *mode, struct call_graph *graph)
{
	SCOPED(text) text = { 0 };
	if (!setting)
		return NULL;
	text_format(&text, "%s%s", mode, setting->value);
	return error_within(call_graph_parse(text_string(&text), graph), "%s: %s", setting->origin, setting->name);
}

struct stint_error *record_flags_configure(struct record_flags *flags)
{
	if (flags->wants_latency && flags->options.sampling.waits.means != WAITS_OFF)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "--latency cannot be used with --off-cpu"),
			"With --off-cpu alone, `stint report --view critical` shows what took the elapsed time.");
	flags->options.sampling.switches |= flags->wants_latency;
	if (flags->wants_group && flags->events.count > 1)
		TRY(event_list_group(&flags->events, 0));
	if (flags->switch_events.count) {
		flags->options.switch_events = &flags->switch_events;
		flags->options.switching.on_request = true;
	}
	struct call_graph *graph = &flags->options.sampling.call_graph;
	bool lacks_mode = flags->wants_chains && graph->mode == CALL_GRAPH_NONE;
	if (!lacks_mode && (graph->mode != CALL_GRAPH_DWARF || graph->stack_bytes))
		return NULL;
	SCOPED(config) config = { 0 };
	TRY(config_read(&config));
	if (lacks_mode) {
		graph->mode = CALL_GRAPH_FP;
		TRY(take_setting(config_find(&config, "record.call-graph"), "", graph));
		TRY(take_setting(config_find(&config, "call-graph.record-mode"), "", graph));
		if (flags->chains_setting)
			TRY(take_setting(config_find(&config, flags->chains_setting), "", graph));
	}
	bool lacks_size = graph->mode == CALL_GRAPH_DWARF && !graph->stack_bytes;
	return lacks_size ? take_setting(config_find(&config, "call-graph.dump-size"), "dwarf,", graph) : NULL;
}

static struct stint_error *parse_wait_means(const struct flag_use *use, void *field)
{
	*(enum wait_means *)field = use->negated ? WAITS_OFF : WAITS_BEST;
	return use->text ? wait_means_parse(use->text, field) : NULL;
}

static struct stint_error *parse_wait_threshold(const struct flag_use *use, void *field)
{
	unsigned milliseconds;
	TRY(parse_unsigned(use, &milliseconds));
	*(uint64_t *)field = MAX(milliseconds * NS_PER_MS, 1);
	return NULL;
}

static struct stint_error *parse_branches(const struct flag_use *use, void *field)
{
	*(uint64_t *)field = 0;
	return use->negated ? NULL : branch_filter_parse(use->text, field);
}

static struct stint_error *parse_clock(const struct flag_use *use, void *field)
{
	return event_clock_parse(use->text, field);
}

static struct stint_error *parse_delay(const struct flag_use *use, void *field)
{
	return schedule_parse(use->text, field);
}

static struct stint_error *parse_registers(const struct flag_use *use, void *field)
{
	struct utsname system = { 0 };
	uname(&system);
	uint64_t *mask = field;
	*mask = use->text ? 0 : registers_general(system.machine);
	if (!use->text)
		return *mask ? NULL : error_new(STINT_ERROR_UNSUPPORTED, "%s's registers are unknown", system.machine);
	if (strcmp(use->text, "?") != 0)
		return registers_parse(system.machine, use->text, mask);
	SCOPED(text) line = { 0 };
	text_put(&line, "available registers: ");
	registers_list(system.machine, registers_general(system.machine), &line);
	text_char(&line, '\n');
	TRY(text_flush(&line, STDOUT_FILENO));
	text_release(&line);
	exit(EXIT_SUCCESS);
}

/// A whole number above 0 and one of the letters, each of which is worth its entry of FACTORS.
static bool read_with_unit(const char *text, const char *letters, const uint64_t *factors, uint64_t *value)
{
	char *unit;
	errno = 0;
	uint64_t number = strtoull(text, &unit, 10);
	const char *found = *unit && !unit[1] ? strchr(letters, *unit) : NULL;
	return isdigit((unsigned char)*text) && !errno && number && found &&
	       !__builtin_mul_overflow(number, factors[found - letters], value);
}

/// A small m would be minutes where times are taken too.
static bool read_size(const char *text, uint64_t *bytes)
{
	static const uint64_t factors[] = { 1, BIT(10), BIT(20), BIT(30), 1, BIT(10), BIT(20), BIT(30) };
	return read_with_unit(text, "BKMGbkmg", factors, bytes);
}

struct stint_error *parse_size(const struct flag_use *use, void *field)
{
	if (read_size(use->text, field))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is no size", use->text),
			  "Give a whole number and B, K, M or G, as in 100M.");
}

static struct stint_error *parse_bytes(const struct flag_use *use, void *field)
{
	return string_to_u64(use->text, field) ? NULL : parse_size(use, field);
}

struct stint_error *parse_heap(const struct flag_use *use, void *field)
{
	struct heap_options *heap = field;
	*heap = (struct heap_options){ true };
	if (!use->text ||
	    ((string_to_u64(use->text, &heap->interval) || read_size(use->text, &heap->interval)) && heap->interval))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is no interval", use->text),
			  "Give the bytes between samples, as in 64K, or 1 for every allocation.");
}

struct stint_error *parse_ring_size(const struct flag_use *use, void *field)
{
	uint64_t page = sysconf(_SC_PAGESIZE), wanted = 0;
	if (strchr(use->text, ','))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "there is no AUX area"), "Give one size.");
	if (string_to_u64(use->text, &wanted))
		wanted = MIN(wanted, LARGEST_RING_BYTES) * page;
	else
		TRY(parse_size(use, &wanted));
	if (!wanted || wanted > LARGEST_RING_BYTES)
		return error_new(STINT_ERROR_USAGE, "a ring must have from one page to 4G");
	uint64_t *bytes = field;
	for (*bytes = page; *bytes < wanted;)
		*bytes *= 2;
	return NULL;
}

static struct stint_error *parse_switching(const struct flag_use *use, void *field)
{
	static const uint64_t seconds[] = { 1, 60, 3600, 86400 };
	struct file_switching *switching = field;
	// As in perf, the signal works beside a size or a time.
	*switching = (struct file_switching){ .on_request = true };
	if (!strcmp(use->text, "signal") || read_with_unit(use->text, "smhd", seconds, &switching->seconds) ||
	    read_size(use->text, &switching->bytes))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "cannot understand '%s'", use->text),
			  "Give signal, a size such as 100M, or a time such as 30s.");
}

static struct stint_error *parse_compression(const struct flag_use *use, void *field)
{
	TRY(parse_unsigned(use, field));
	if (*(unsigned *)field > MOST_COMPRESSION_LEVEL)
		return error_new(STINT_ERROR_USAGE, "the highest level is %d", MOST_COMPRESSION_LEVEL);
	return NULL;
}

/// Takes the `=` of -z=3 too.
static struct stint_error *parse_level_of_z(const struct flag_use *use, void *field)
{
	return parse_compression(&(struct flag_use){ .text = use->text + (*use->text == '=') }, field);
}

static struct stint_error *parse_synthesis(const struct flag_use *use, void *field)
{
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	unsigned *omitted = field;
	*omitted = OMIT_EXISTING_TASKS | OMIT_EXISTING_MAPPINGS | OMIT_EXISTING_CGROUPS;
	FOR_EACH(word, &words) {
		if (!strcasecmp(*word, "all"))
			*omitted = 0;
		else if (!strcasecmp(*word, "task"))
			*omitted &= ~OMIT_EXISTING_TASKS;
		else if (!strcasecmp(*word, "mmap"))
			*omitted &= ~(OMIT_EXISTING_TASKS | OMIT_EXISTING_MAPPINGS);
		else if (!strcasecmp(*word, "cgroup"))
			*omitted &= ~OMIT_EXISTING_CGROUPS;
		else if (strcasecmp(*word, "no") != 0)
			return error_new(STINT_ERROR_USAGE, "'%s' is none of no, all, task, mmap and cgroup", *word);
	}
	return NULL;
}

/// People raise this limit to get every mapping, which they always do.
static struct stint_error *parse_any_limit(const struct flag_use *use, void *field)
{
	unsigned milliseconds;
	return parse_unsigned(use, &milliseconds);
}

#define FLAG(name) offsetof(struct record_flags, name)
#define OPTION(name) FLAG(options.name)
#define SAMPLING(name) FLAG(options.sampling.name)

// clang-format off
static const struct flag event_flag_table[] = {
	{ 'e', "event", VALUE_REQUIRED, parse_events, FLAG(events), "Sample these; see `stint list`", "EVENT,..." },
	{ 0, "filter", VALUE_REQUIRED, parse_filter, FLAG(events),
	  "Filter the tracepoints of the -e before", "FILTER" },
	{ 0, "exclude-perf", VALUE_NONE, parse_own_filter, FLAG(events), "Filter out stint's own tracepoint hits" },
	{ 0, "group", VALUE_NONE, parse_switch, FLAG(wants_group), "Make one group of all the events" },
	{ 'F', "freq", VALUE_REQUIRED, parse_frequency, SAMPLING(frequency), "Samples a second (4000)", "HZ|max" },
	{ 0, "strict-freq", VALUE_NONE, parse_switch, SAMPLING(strict_frequency), "Fail if the kernel allows fewer" },
	{ 'c', "count", VALUE_REQUIRED, parse_positive, SAMPLING(period), "Sample every Nth event", "N" },
	{ 'n', "no-samples", VALUE_NONE, parse_switch, SAMPLING(no_samples), "Only count" },
	{ 'g', NULL, VALUE_NONE, parse_switch, FLAG(wants_chains),
	  "Record call chains, by fp or as ~/.perfconfig says" },
	{ 0, "call-graph", VALUE_REQUIRED, parse_call_graph, 0,
	  "Record them this way; auto needs no frame pointers", "auto|fp|dwarf|lbr", .negatable = true },
	{ 0, "off-cpu", VALUE_ATTACHED, parse_wait_means, SAMPLING(waits.means),
	  "Record waits too, by the best means or by this one", "bpf|switch|poll", .negatable = true },
	{ 0, "off-cpu-thresh", VALUE_REQUIRED, parse_wait_threshold, SAMPLING(waits.least_ns_apart),
	  "Sum shorter waits by stack (500)", "MS" },
	{ 0, "heap", VALUE_ATTACHED, parse_heap, SAMPLING(heap),
	  "Sample allocations, so many bytes apart; 1 takes all", "BYTES" },
	{ 0, "kernel-callchains", VALUE_NONE, parse_switch, SAMPLING(only_kernel_chains), "Keep only kernel frames" },
	{ 0, "user-callchains", VALUE_NONE, parse_switch, SAMPLING(only_user_chains), "Keep only user frames" },
	{ 0, "all-kernel", VALUE_NONE, parse_switch, SAMPLING(only_kernel), "Sample only in the kernel" },
	{ 0, "only-host", VALUE_NONE, parse_switch, SAMPLING(only_host), "Sample only outside guests" },
	{ 0, "only-guests", VALUE_NONE, parse_switch, SAMPLING(only_guests), "Sample only in guests" },
	{ 0, "all-user", VALUE_NONE, parse_switch, SAMPLING(only_user), "Sample only in user space" },
	{ 0 },
};

static const struct flag when_flag_table[] = {
	{ 0, "per-thread", VALUE_NONE, parse_switch, SAMPLING(per_thread),
	  "A ring for each thread; follows no new ones" },
	{ 'i', "no-inherit", VALUE_NONE, parse_opposite_preference, SAMPLING(inherit),
	  "Follow no new thread or child" },
	{ 'D', "delay", VALUE_REQUIRED, parse_delay, OPTION(schedule),
	  "Start late, sample in ranges (10-20,30-40), or wait for --control (-1)", "MS" },
	{ 0, "control", VALUE_REQUIRED, parse_text, OPTION(control),
	  "Take commands from fifo:CONTROL[,ACK] or fd:CONTROL[,ACK]", "CHANNEL" },
	{ 0 },
};

static const struct flag sample_flag_table[] = {
	{ 'T', "timestamp", VALUE_NONE, parse_preference, SAMPLING(times), "Record times" },
	{ 'P', "period", VALUE_NONE, parse_preference, SAMPLING(periods), "Record periods" },
	{ 'k', "clockid", VALUE_REQUIRED, parse_clock, SAMPLING(clock), "Take times from this clock", "CLOCK" },
	{ 0, "sample-cpu", VALUE_NONE, parse_switch, SAMPLING(cpus), "Record the CPU" },
	{ 0, "sample-identifier", VALUE_NONE, parse_switch, SAMPLING(identifiers),
	  "Put the event's id at a fixed place" },
	{ 'd', "data", VALUE_NONE, parse_switch, SAMPLING(addresses), "Record data addresses and sources" },
	{ 0, "sample-mem-info", VALUE_NONE, parse_switch, SAMPLING(data_sources), "Record data sources" },
	{ 0, "data-mmap", VALUE_NONE, parse_preference, SAMPLING(data_mappings), "Record mappings of data too" },
	{ 0, "phys-data", VALUE_NONE, parse_switch, SAMPLING(physical_addresses), "Record physical data addresses" },
	{ 0, "data-page-size", VALUE_NONE, parse_switch, SAMPLING(data_page_sizes), "Record the data's page size" },
	{ 0, "code-page-size", VALUE_NONE, parse_switch, SAMPLING(code_page_sizes), "Record the code's page size" },
	{ 'W', "weight", VALUE_NONE, parse_switch, SAMPLING(weights), "Record weights, such as latencies" },
	{ 0, "transaction", VALUE_NONE, parse_switch, SAMPLING(transactions), "Record transaction flags" },
	{ 'R', "raw-samples", VALUE_NONE, parse_switch, SAMPLING(raw), "Record raw data" },
	{ 'I', "intr-regs", VALUE_ATTACHED, parse_registers, SAMPLING(interrupt_registers),
	  "Record registers at the interrupt; ? lists them", "NAME,..." },
	{ 0, "user-regs", VALUE_ATTACHED, parse_registers, SAMPLING(user_registers),
	  "Record user space's registers", "NAME,..." },
	{ 'b', "branch-any", VALUE_NONE, parse_branches, SAMPLING(branches),
	  "Record the last branches", .implied = "any" },
	{ 'j', "branch-filter", VALUE_REQUIRED, parse_branches, SAMPLING(branches),
	  "Record these branches", "KIND,..." },
	{ 's', "stat", VALUE_NONE, parse_switch, SAMPLING(thread_counts), "Record each thread's counts" },
	{ 0, "running-time", VALUE_NONE, parse_switch, SAMPLING(running_times), "Record how long :S events ran" },
	{ 0, "switch-events", VALUE_NONE, parse_switch, SAMPLING(switches), "Record context switches" },
	{ 0, "latency", VALUE_NONE, parse_switch, FLAG(wants_latency), "The same, for `stint report --latency`" },
	{ 0, "cmdlines", VALUE_NONE, parse_preference, SAMPLING(command_lines),
	  "Record each process's arguments, as --off-cpu does", .negatable = true },
	{ 0, "namespaces", VALUE_NONE, parse_switch, SAMPLING(namespaces), "Record namespaces" },
	{ 0, "all-cgroups", VALUE_NONE, parse_switch, SAMPLING(cgroups), "Record cgroups" },
	{ 0, "no-bpf-event", VALUE_NONE, parse_switch, SAMPLING(no_bpf_records),
	  "Do not record BPF programs' loading" },
	{ 0, "synth", VALUE_REQUIRED, parse_synthesis, OPTION(omitted),
	  "What to record of the state before: no, task, mmap, cgroup or all", "KIND,..." },
	{ 0 },
};

static const struct flag output_flag_table[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, OPTION(path),
	  "Write here (perf.data); - is standard output", "FILE" },
	{ 'z', "compression-level", VALUE_ATTACHED, parse_level_of_z, OPTION(compression_level),
	  "Compress with zstd, at level 1 to 22", "N", "1" },
	{ 0, "threads", VALUE_ATTACHED, parse_text, OPTION(threads),
	  "Write a directory, with a thread for each cpu, core, package or numa node", "LAYOUT", "cpu" },
	{ 0, "max-size", VALUE_REQUIRED, parse_size, OPTION(most_bytes), "Stop at this size, as in 100M", "SIZE" },
	{ 0, "switch-output", VALUE_ATTACHED, parse_switching, OPTION(switching),
	  "Begin a new file on SIGUSR2, or at a size or time", "WHEN", "signal" },
	{ 0, "switch-output-event", VALUE_REQUIRED, parse_events, FLAG(switch_events),
	  "Begin one at each of these too, which are not recorded", "EVENT,..." },
	{ 0, "switch-max-files", VALUE_REQUIRED, parse_unsigned, OPTION(most_files),
	  "Keep only the last N files", "N" },
	{ 0, "timestamp-filename", VALUE_NONE, parse_switch, OPTION(timestamp_in_name),
	  "Add the time to the file's name" },
	{ 0, "overwrite", VALUE_NONE, parse_switch, SAMPLING(overwrite),
	  "Keep only the latest samples, and write them on SIGUSR2 and at the end" },
	{ 'm', "mmap-pages", VALUE_REQUIRED, parse_ring_size, OPTION(ring_bytes),
	  "The size of each ring: pages, or as in 16M", "SIZE" },
	{ 0, "mmap-flush", VALUE_REQUIRED, parse_bytes, OPTION(least_drained_bytes),
	  "Write only once a ring holds so much, or is a quarter full", "SIZE" },
	{ 0, "no-buffering", VALUE_NONE, parse_switch, SAMPLING(unbuffered), "Write each sample at once" },
	{ 'r', "realtime", VALUE_REQUIRED, parse_unsigned, OPTION(realtime_priority),
	  "Run at this SCHED_FIFO priority", "N" },
	{ 0, "names", VALUE_NONE, parse_switch, FLAG(adds_names), "Carry the names and lines, to read it without binaries" },
	{ 'N', "no-buildid-cache", VALUE_NONE, parse_switch, FLAG(no_cache), "Keep no binaries in ~/.debug" },
	{ 'B', "no-buildid", VALUE_NONE, parse_switch, OPTION(no_build_id_list), "Neither keep them nor list them" },
	{ 0, "buildid-all", VALUE_NONE, parse_switch, OPTION(all_build_ids),
	  "Keep and list those without samples too" },
	{ 0, "buildid-mmap", VALUE_NONE, parse_preference, SAMPLING(build_ids_in_mappings),
	  "Put build ids in the records of mappings (on)" },
	{ 0, "timestamp-boundary", VALUE_NONE, parse_nothing, 0, "Keep the first and last sample's times (always)" },
	{ 0, "aio", VALUE_ATTACHED, parse_switch, FLAG(asynchronous), "Accepted with a note: writes are plain", "N" },
	{ 0, "proc-map-timeout", VALUE_REQUIRED, parse_any_limit, 0,
	  "Allow this long to read a process's mappings (there is no limit)", "MS" },
	{ 0, "num-thread-synthesize", VALUE_REQUIRED, parse_any_limit, 0,
	  "Allow so many threads to describe existing tasks (one does)", "N" },
	{ 0, "tail-synthesize", VALUE_NONE, parse_nothing, 0, "Keep the names that --overwrite needs (always)" },
	{ 0, "dry-run", VALUE_NONE, parse_switch, FLAG(dry_run), "Only check the flags" },
	{ 'q', "quiet", VALUE_NONE, parse_switch, FLAG(quiet), "Print only warnings and errors" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FLAG(verbosity), "Say more; -vv prints each attr and each open" },
	{ 0 },
};

#define NO_BPF_EVENTS "BPF programs cannot be given as events. Filter tracepoints with --filter."
#define NO_AUX "stint does not record hardware traces."
static const struct flag refused_flag_table[] = {
	{ 'S', "snapshot", VALUE_ATTACHED, .refusal = NO_AUX " For a flight recorder, use --overwrite." },
	{ 0, "aux-sample", VALUE_ATTACHED, .refusal = NO_AUX },
	{ 0, "kcore", .refusal = "The kernel's symbols are kept in the build-id cache." },
	{ 0, "vmlinux", VALUE_REQUIRED, .refusal = "Recording needs no vmlinux; give it when you read the file." },
	{ 0, "debuginfod", VALUE_ATTACHED, .refusal = "Debug files are fetched when the recording is read." },
	{ 0, "affinity", VALUE_REQUIRED, .refusal = "Use --threads." },
	{ 0, "setup-filter", VALUE_REQUIRED, .refusal = "There are no BPF filters. Filter tracepoints with --filter." },
	{ 0, "clang-path", .refusal = NO_BPF_EVENTS },
	{ 0, "clang-opt", .refusal = NO_BPF_EVENTS },
	{ 0, "pfm-events", VALUE_REQUIRED, .refusal = "-e takes libpfm's names." },
	{ 0 },
};
// clang-format on

const struct command_syntax record_syntax = {
	"record",
	command_record,
	.summary = "Sample a command, a process or the machine into perf.data",
	.usage = "[FLAGS] [--] [COMMAND...]",
	.examples = "stint record -g -- ./program         # with its threads and children\n"
		    "stint record -g -p 1234 -- sleep 10  # a running process, for ten seconds\n"
		    "stint record -a -F 99                # the whole machine, until Ctrl-C\n",
	.groups = (const struct flag_group[]){ { event_flag_table },
					       { target_flag_table, OPTION(target) },
					       { when_flag_table },
					       { sample_flag_table },
					       { output_flag_table },
					       { refused_flag_table },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	// hotspot reads --help for --sample-cpu and --switch-events.
	.everyday = "-e -F -g --call-graph --off-cpu -p -a --sample-cpu --switch-events -o -z",
	.details = "--call-graph takes a size too: auto,BYTES and dwarf,BYTES say how much of the stack is copied, and "
		   "fp,FRAMES how deep the kernel walks.\n",
};
