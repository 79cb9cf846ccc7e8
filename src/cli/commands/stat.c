// The flags of `stat`, `stat record` and `stat report`.
#include "cli/commands/stat.h"

#include "base/words.h"
#include "cli/commands.h"
#include "cli/default_input.h"
#include "cli/flags/event_flags.h"
#include "cli/flags/target_flags.h"
#include "cli/messages.h"
#include "cli/owner.h"

#include <sys/stat.h>

static const char *const aggregation_flags[] = {
	[BY_CPU] = "no-aggr",	[BY_CORE] = "per-core",	    [BY_DIE] = "per-die",	  [BY_SOCKET] = "per-socket",
	[BY_NODE] = "per-node", [BY_THREAD] = "per-thread", [BY_CLUSTER] = "per-cluster", [BY_CACHE] = "per-cache",
};

static struct stint_error *parse_aggregation(const struct flag_use *use, void *field)
{
	struct stat_display_flags *display = field;
	display->aggregation_given = true;
	display->sheet.aggregation = use->negated ? BY_NOTHING : BY_CPU;
	for (enum aggregation kind = BY_CPU; kind <= BY_THREAD && !use->negated; kind++)
		if (!strcmp(aggregation_flags[kind], use->flag->name))
			display->sheet.aggregation = kind;
	const char *level = use->text;
	if (level && (strlen(level) != 2 || !strchr("Ll", level[0]) || !strchr("1234", level[1])))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a level of cache, such as L2", level);
	display->sheet.cache_level = level ? level[1] - '0' : 0;
	return NULL;
}

static struct stint_error *keep_use(const struct flag_use *use, void *field)
{
	struct stat_event_flags *asked = field;
	TRY_ALLOC(VECTOR_PUSH(&asked->uses, (struct typed_text){ use->text, !strcmp(use->flag->name, "filter") }));
	return NULL;
}

static struct stint_error *parse_levels(const struct flag_use *use, void *field)
{
	unsigned *levels = field;
	TRY(parse_unsigned(use, levels));
	*levels = *levels ?: UINT_MAX;
	return NULL;
}

/// An empty list must not pass for no flag at all.
static struct stint_error *parse_names(const struct flag_use *use, void *field)
{
	return use->text[strspn(use->text, ", \t")] ? parse_words(use, field)
						    : error_new(STINT_ERROR_USAGE, "the list of names is empty");
}

static struct stint_error *parse_separator(const struct flag_use *use, void *field)
{
	*(const char **)field = strcmp(use->text, "\\t") ? use->text : "\t";
	return *use->text ? NULL : error_new(STINT_ERROR_USAGE, "the separator is empty");
}

static struct stint_error *parse_delay(const struct flag_use *use, void *field)
{
	uint64_t ms = 0;
	bool waits = !strcmp(use->text, "-1");
	if (!waits && (!string_to_u64(use->text, &ms) || ms > INT32_MAX))
		return error_new(STINT_ERROR_USAGE, "'%s' is neither a number of milliseconds nor -1", use->text);
	struct schedule *schedule = field;
	schedule->delayed = waits || ms;
	schedule->changes.count = 0;
	TRY_ALLOC(!ms || VECTOR_PUSH(&schedule->changes, ms));
	return NULL;
}

#define NO_RETIREMENT_LATENCY "Metrics that need the latency of retirement cannot be counted."

#define FIELD(name) offsetof(struct stat_display_flags, name)
static const struct flag display_flags[] = {
	{ 'x', "field-separator", VALUE_REQUIRED, parse_separator, FIELD(separator), "Print fields with this between",
	  "SEP" },
	{ 'j', "json-output", VALUE_NONE, parse_switch, FIELD(json), "Print a JSON object for each count" },
	{ 'A', "no-aggr", VALUE_NONE, parse_aggregation, 0, "Show each CPU, and each box of an uncore PMU" },
	{ 0, "no-merge", VALUE_NONE, parse_aggregation, 0, "The same" },
	{ 0, "per-core", VALUE_NONE, parse_aggregation, 0, "Sum by core" },
	{ 0, "per-cluster", VALUE_NONE, parse_aggregation, 0, "Sum by cluster of cores" },
	{ 0, "per-cache", VALUE_ATTACHED, parse_aggregation, 0, "Sum by the last cache, or by one such as L2",
	  "LEVEL" },
	{ 0, "per-die", VALUE_NONE, parse_aggregation, 0, "Sum by die" },
	{ 0, "per-socket", VALUE_NONE, parse_aggregation, 0, "Sum by socket" },
	{ 0, "per-node", VALUE_NONE, parse_aggregation, 0, "Sum by memory node" },
	{ 0, "per-thread", VALUE_NONE, parse_aggregation, 0, "Show each thread" },
	{ 0, "percore-show-thread", VALUE_NONE, parse_switch, FIELD(sheet.core_sum_on_each_cpu),
	  "With -A, show a percore event's sum on each CPU of the core" },
	{ 0, "hybrid-merge", VALUE_NONE, parse_switch, FIELD(sheet.merge_cores), "Sum the kinds of core" },
	{ 0, "no-scale", VALUE_NONE, parse_switch, FIELD(sheet.unscaled), "Do not scale up multiplexed counts" },
	{ 0, "metric-only", VALUE_NONE, parse_choice, FIELD(only_ratios), "Show only the metrics or the ratios" },
	{ 0, "summary", VALUE_NONE, parse_switch, FIELD(summary), "Show the totals after the intervals" },
	{ 0, "no-csv-summary", VALUE_NONE, parse_switch, FIELD(no_csv_summary), "With -x, leave out the word summary" },
	{ 0, "interval-clear", VALUE_NONE, parse_switch, FIELD(clear_screen), "Clear the screen for each interval" },
	{ 'B', "big-num", VALUE_NONE, parse_choice, FIELD(big_numbers),
	  "Group digits as the locale does (the default)" },
	{ 0, "append", VALUE_NONE, parse_switch, FIELD(append), "Add to the output file" },
	{ 0, "log-fd", VALUE_REQUIRED, parse_unsigned, FIELD(log_fd), "Print to this descriptor, not stderr", "FD" },
	{ 'q', "quiet", VALUE_NONE, parse_switch, FIELD(quiet), "Print no counts" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(verbosity), "Say why events fail; twice, show each attr" },
	{ 0 },
};
static const struct flag text_output_flags[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(path), "Print to this file, not stderr", "FILE" },
	{ 0 },
};
#undef FIELD

#define FIELD(name) offsetof(struct stat_flags, name)
static const struct flag counting_flags[] = {
	{ 'e', "event", VALUE_REQUIRED, keep_use, FIELD(asked), "Count these events: see `stint list`", "EVENTS" },
	{ 0, "filter", VALUE_REQUIRED, keep_use, FIELD(asked), "Filter the tracepoints of the last -e", "FILTER" },
	{ 'd', "detailed", VALUE_NONE, parse_level, FIELD(asked.detail), "Add cache events; more with -dd and -ddd" },
	{ 'n', "null", VALUE_NONE, parse_switch, FIELD(no_events), "Count nothing: only time the command" },
	{ 'i', "no-inherit", VALUE_NONE, parse_switch, FIELD(options.no_inherit),
	  "Leave out new threads and children" },
	{ 0, "all-user", VALUE_NONE, parse_switch, FIELD(options.only_user), "Count in user space only" },
	{ 0, "all-kernel", VALUE_NONE, parse_switch, FIELD(options.only_kernel), "Count in the kernel only" },
	{ 'r', "repeat", VALUE_REQUIRED, parse_unsigned, FIELD(options.runs), "Average N runs; 0 shows run after run",
	  "N" },
	{ 0, "table", VALUE_NONE, parse_switch, FIELD(table), "With -r, show the time of each run" },
	{ 'I', "interval-print", VALUE_REQUIRED, parse_unsigned, FIELD(options.interval_ms),
	  "Show the counts this often", "MS" },
	{ 0, "interval-count", VALUE_REQUIRED, parse_unsigned, FIELD(options.interval_count), "Stop after N intervals",
	  "N" },
	{ 'D', "delay", VALUE_REQUIRED, parse_delay, FIELD(options.schedule),
	  "Start counting late; -1 waits for --control", "MS" },
	{ 0, "timeout", VALUE_REQUIRED, parse_unsigned, FIELD(timeout_ms), "Stop, and end the command, after this",
	  "MS" },
	{ 0, "control", VALUE_REQUIRED, parse_text, FIELD(options.control), "Take enable, disable and stop from here",
	  "fd:N[,ACK]|fifo:PATH[,ACK]" },
	{ 0, "pre", VALUE_REQUIRED, parse_text, FIELD(options.before), "Run this, uncounted, before each run",
	  "SHELL" },
	{ 0, "post", VALUE_REQUIRED, parse_text, FIELD(options.after), "Run this, uncounted, after each run", "SHELL" },
	{ 'S', "sync", VALUE_NONE, parse_switch, FIELD(options.sync), "Write out file systems before each run" },
	{ 'M', "metrics", VALUE_REQUIRED, parse_names, FIELD(asked.metrics),
	  "Work out these metrics or groups: see `stint list metric`", "METRICS" },
	{ 0, "topdown", VALUE_NONE, parse_switch, FIELD(asked.top_down),
	  "Show where the CPU's slots went, and the bottleneck" },
	{ 0, "td-level", VALUE_REQUIRED, parse_levels, FIELD(asked.levels),
	  "With --topdown, go so deep; 0 for all levels", "N" },
	{ 'T', "transaction", VALUE_NONE, parse_switch, FIELD(asked.transactions),
	  "Work out the metrics of Intel's transactions" },
	{ 0, "vendor-tables", VALUE_REQUIRED, parse_text, FIELD(asked.tables), VENDOR_TABLES_HELP, "DIR" },
	{ 0, "metric-no-group", VALUE_NONE, parse_switch, FIELD(asked.no_groups), "Do not group a metric's events" },
	{ 0, "metric-no-merge", VALUE_NONE, parse_switch, FIELD(asked.no_merging),
	  "Give each metric events of its own" },
	{ 0, "metric-no-threshold", VALUE_NONE, parse_nothing, 0, "Count no events for thresholds (always)" },
	{ 'g', "group", VALUE_NONE, parse_switch, FIELD(asked.one_group), "Count the events as one group" },
	{ 0, "cputype", VALUE_REQUIRED, parse_text, FIELD(asked.core_kind), "Count on this kind of core only", "KIND" },
	{ 0, "pmu-filter", VALUE_REQUIRED, parse_text, FIELD(asked.pmu), "Of the PMUs that have an event, use this one",
	  "PMU" },
	{ 0, "for-each-cgroup", VALUE_REQUIRED, parse_names, FIELD(asked.each_cgroup),
	  "Count everything in each of these cgroups, or patterns", "CGROUPS" },
	{ 0, "affinity", VALUE_NONE, parse_switch, FIELD(options.visits_cpus),
	  "With -a, read each CPU's counters from that CPU" },
	{ 0, "smi-cost",
	  .refusal = "It would change how the whole machine counts. Count msr/smi/ and msr/aperf/ with -e." },
	{ 0, "iostat", VALUE_ATTACHED,
	  .refusal = "Use the io_bandwidth metrics of Intel's tables: see --vendor-tables." },
	{ 0, "record-tpebs", .refusal = NO_RETIREMENT_LATENCY },
	{ 0, "tpebs-mode", VALUE_REQUIRED, .refusal = NO_RETIREMENT_LATENCY },
	{ 'b', "bpf-prog", VALUE_REQUIRED, .refusal = "BPF programs cannot be counted. Use `bpftool prog profile`." },
	{ 0, "bpf-counters", .refusal = "Counters are not shared through BPF: leave it out." },
	{ 0, "bpf-attr-map", VALUE_REQUIRED, .refusal = "Counters are not shared through BPF: leave it out." },
	{ 0, "pfm-events", VALUE_REQUIRED, .refusal = "-e takes libpfm's names." },
	{ 0 },
};
static const struct flag record_flags[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(data_path), "Write this file, not perf.data", "FILE" },
	{ 0 },
};
static const struct flag report_flags[] = {
	{ 'i', "input", VALUE_REQUIRED, parse_text, FIELD(data_path), "Read this file, not perf.data", "FILE" },
	{ 'f', "force", VALUE_NONE, parse_switch, FIELD(force), FORCE_HELP },
	{ 0 },
};

static const struct command_syntax stat_record_syntax = {
	"stat record",
	.summary = "Count, and keep the counts in a file",
	.usage = "[FLAGS] [--] [COMMAND...]",
	.examples = "stint stat record -a -I 1000 -- sleep 60    # for stint stat report\n",
	.groups = (const struct flag_group[]){ { record_flags },
					       { counting_flags },
					       { target_flag_table, FIELD(options.target) },
					       { display_flags, FIELD(display) },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	.everyday = "-o -e -I -p -a -C -q",
};
static const struct command_syntax stat_report_syntax = {
	"stat report",
	.summary = "Show the counts of such a file",
	.usage = "[FLAGS]",
	.examples = "stint stat report --per-socket    # the counts of stat record, summed anew\n",
	.groups = (const struct flag_group[]){ { report_flags },
					       { text_output_flags, FIELD(display) },
					       { display_flags, FIELD(display) },
					       { 0 } },
	.everyday = "-i -f -o -x -j -A --per-core --per-socket --per-thread",
};

static struct stint_error *find_conflict(const struct stat_flags *flags, bool records)
{
	const struct stat_display_flags *display = &flags->display;
	const struct schedule *schedule = &flags->options.schedule;
	const struct stat_event_flags *asked = &flags->asked;
	const struct target_options *target = &flags->options.target;
	const struct {
		bool holds;
		const char *message;
	} conflicts[] = {
		{ display->json && display->separator, "-j and -x are two formats: choose one" },
		{ display->big_numbers == CHOICE_YES && display->separator,
		  "-B is for text, and -x never groups digits" },
		{ display->path && display->log_fd, "-o and --log-fd are two places: choose one" },
		{ display->append && !display->path && !display->log_fd, "--append needs -o or --log-fd" },
		{ flags->options.only_user && flags->options.only_kernel,
		  "--all-user and --all-kernel together would count nothing" },
		{ flags->options.interval_count && !flags->options.interval_ms, "--interval-count needs -I" },
		{ flags->table && flags->options.runs < 2, "--table needs -r with two runs or more" },
		{ schedule->delayed && !schedule->changes.count && !flags->options.control,
		  "-D -1 would never start counting without --control" },
		{ asked->levels && !asked->top_down, "--td-level needs --topdown" },
		{ asked->core_kind && asked->pmu, "--cputype and --pmu-filter both choose a PMU: give one" },
		{ asked->each_cgroup.count && (target->cgroups || target->pids || target->tids || target->user),
		  "--for-each-cgroup measures CPUs, so it goes with none of -G, -p, -t and -u" },
		{ asks_for_metrics(asked) && target->cgroups && strchr(target->cgroups, ','),
		  "-G has a cgroup for each event, not for each metric: use --for-each-cgroup" },
		{ flags->no_events &&
			  (asked->uses.count || asked->detail || asks_for_metrics(asked) || asked->each_cgroup.count),
		  "-n counts nothing, so it takes no events" },
		{ records && flags->no_events, "-n leaves `stat record` nothing to write" },
		{ records && flags->options.runs != 1,
		  "a file of counts holds one run, so `stat record` does not take -r" },
	};
	for (size_t i = 0; i < COUNT_OF(conflicts); i++)
		if (conflicts[i].holds)
			return error_new(STINT_ERROR_USAGE, "%s", conflicts[i].message);
	return NULL;
}

static bool all_are_uncore(const struct event_list *events)
{
	bool any = false;
	FOR_EACH(event, events) {
		if (!event->uncore && !event->tool)
			return false;
		any |= event->uncore;
	}
	return any;
}

/// Decides between tasks and CPUs, which the default events and the aggregation depend on.
static struct stint_error *settle_target(struct stat_flags *flags, bool has_command)
{
	struct target_options *target = &flags->options.target;
	struct sheet_options *sheet = &flags->display.sheet;
	bool tasks = target->pids || target->tids || target->user, some_cpus = target->cpus || target->cgroups;
	some_cpus |= flags->asked.each_cgroup.count > 0;
	target->all_cpus |= !tasks && !some_cpus && (!has_command || all_are_uncore(&flags->events));
	bool cpus = !tasks && (target->all_cpus || some_cpus);
	if (sheet->aggregation == BY_THREAD) {
		if (!tasks && (!target->all_cpus || some_cpus))
			return error_new(STINT_ERROR_USAGE, "--per-thread needs -p, -t, -u, or -a without -C and -G");
		sheet->hide_idle_threads = target->every_thread = cpus;
		cpus = false;
	} else if (sheet->aggregation != BY_NOTHING && !cpus) {
		return error_new(STINT_ERROR_USAGE, "--%s needs whole CPUs: use -a or -C",
				 aggregation_flags[sheet->aggregation]);
	}
	FOR_EACH(event, &flags->events)
		if (event->given & GIVEN_CPUS && !cpus && !event->uncore)
			return error_new(STINT_ERROR_USAGE, "%s names CPUs, so it needs -a or -C", event->name);
	return flags->no_events ? NULL : stat_add_other_events(flags, cpus);
}

static void stat_flags_release(struct stat_flags *flags)
{
	event_list_release(&flags->events);
	metric_plan_release(&flags->metrics);
	VECTOR_RELEASE(&flags->asked.uses);
	word_list_release(&flags->asked.metrics);
	word_list_release(&flags->asked.each_cgroup);
	VECTOR_RELEASE(&flags->options.schedule.changes);
}

/// Whether the first operand is this word, and not a program of that name after "--".
static bool takes_subcommand(char **operands, const char *word)
{
	return *operands && !strcmp(*operands, word) && strcmp(operands[-1], "--") != 0;
}

static struct stint_error *record_counts(struct stat_flags *flags, char **argv, char **command, int *status)
{
	flags->options.path = flags->data_path ?: "perf.data";
	flags->options.command_line = argv;
	// Whoever reads the pipe shows the counts.
	flags->display.quiet |= !strcmp(flags->options.path, "-");
	return stat_run(flags, command, status);
}

/// The flags before the word report must be its own too.
static struct stint_error *parse_report_flags(char **argv, char **word, struct stat_flags *flags)
{
	char *report = TAKE(*word);
	struct stint_error *error = flags_parse(&stat_report_syntax, argv, &(struct stat_flags){ 0 }, NULL);
	*word = report;
	return error ?: flags_parse(&stat_report_syntax, word, flags, NULL);
}

static struct stint_error *command_stat(char **argv, int *status)
{
	SCOPED(stat_flags) flags = { .options.runs = 1, .events.notes = printed_notes(false, false) };
	char **command;
	flags.events.takes_markers = true;
	TRY(flags_parse(&stat_syntax, argv, &flags, &command));
	bool records = takes_subcommand(command, "record"), reports = takes_subcommand(command, "report");
	if (records)
		TRY(flags_parse(&stat_record_syntax, command, &flags, &command));
	if (reports)
		TRY(parse_report_flags(argv, command, &flags));
	TRY(find_conflict(&flags, records));
	if (flags.asked.top_down && flags.display.only_ratios == CHOICE_UNSAID)
		flags.display.only_ratios = CHOICE_YES;
	flags.display.sheet.places_first = flags.display.only_ratios == CHOICE_YES;
	if (reports) {
		flags.data_path =
			flags.data_path ?: default_input(printed_notes(flags.display.quiet, flags.display.verbosity));
		return stat_report(&flags);
	}
	flags.options.schedule.end_ms = flags.timeout_ms;
	TRY(stat_add_typed_events(&flags));
	TRY(settle_target(&flags, *command));
	return records ? record_counts(&flags, argv, command, status) : stat_run(&flags, command, status);
}

const struct command_syntax stat_syntax = {
	"stat",
	command_stat,
	.summary = "Count events in a command, a process or the machine",
	.usage = "[FLAGS] [record|report] [--] [COMMAND...]",
	.examples = "stint stat -- make                            # the usual counts, with ratios\n"
		    "stint stat -r 10 -e cycles,instructions ./a   # the mean of ten runs\n"
		    "stint stat -I 1000 -x, -p 1234                # each second, as CSV\n",
	.groups = (const struct flag_group[]){ { counting_flags },
					       { target_flag_table, FIELD(options.target) },
					       { text_output_flags, FIELD(display) },
					       { display_flags, FIELD(display) },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	.subcommands = (const struct command_syntax *const[]){ &stat_record_syntax, &stat_report_syntax, NULL },
	.everyday = "record report -e -M --topdown -r -I -p -a -o -x -j",
};
