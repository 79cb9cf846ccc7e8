#include "cli/flags/trace_flags.h"

#include "cli/commands.h"
#include "cli/flags/event_flags.h"
#include "cli/messages.h"
#include "kernel/bpf/syscall_tracer.h"

#include <strings.h>

#define MOST_MILLISECONDS 1e12
#define MAJOR_FAULTS BIT(PERF_COUNT_SW_PAGE_FAULTS_MAJ)
#define MINOR_FAULTS BIT(PERF_COUNT_SW_PAGE_FAULTS_MIN)

static struct stint_error *parse_expression(const struct flag_use *use, void *field)
{
	struct record_flags *flags = field;
	if (strchr(use->text, ':'))
		provide_tracefs(&flags->events);
	AUTO_FREE struct syscall_table *table = NULL;
	TRY(syscall_table_new(NULL, &table));
	return syscall_choice_parse(&flags->options.syscalls.choice, table, use->text, &flags->events);
}

static struct stint_error *parse_event_filter(const struct flag_use *use, void *field)
{
	struct event_list *events = field;
	if (events->latest < events->count)
		return event_list_filter(events, use->text);
	return error_cure(error_new(STINT_ERROR_USAGE, "the -e before it has no tracepoint"),
			  "To filter a call by its arguments, use its tracepoint: -e syscalls:sys_enter_read.");
}

static struct stint_error *parse_duration(const struct flag_use *use, void *field)
{
	char *end;
	double milliseconds = strtod(use->text, &end);
	if (*end || end == use->text || !(milliseconds >= 0 && milliseconds <= MOST_MILLISECONDS))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a number of milliseconds, such as 0.5", use->text);
	*(uint64_t *)field = (uint64_t)(milliseconds * NS_PER_MS);
	return NULL;
}

static struct stint_error *parse_faults(const struct flag_use *use, void *field)
{
	static const char *const kinds[] = { "maj", "min", "all" };
	int kind = index_of_word(use->text, kinds, COUNT_OF(kinds));
	if (kind < 0)
		return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is none of maj, min and all", use->text),
				  "Put -- between a bare -F and the command.");
	*(unsigned *)field |= (kind != 1 ? MAJOR_FAULTS : 0) | (kind ? MINOR_FAULTS : 0);
	return NULL;
}

static struct stint_error *parse_summary_mode(const struct flag_use *use, void *field)
{
	*(bool *)field = !strcasecmp(use->text, "total");
	if (*(bool *)field || !strcasecmp(use->text, "thread"))
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is neither thread nor total", use->text),
			  "For one cgroup's sums, use -G NAME --summary-mode total.");
}

static struct stint_error *parse_data_size(const struct flag_use *use, void *field)
{
	TRY(parse_unsigned(use, field));
	if (*(unsigned *)field > MOST_DETAIL_BYTES)
		return error_new(STINT_ERROR_USAGE, "at most %d bytes of a call are kept", MOST_DETAIL_BYTES);
	return NULL;
}

static struct stint_error *parse_pids(const struct flag_use *use, void *field)
{
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	FOR_EACH(word, &words) {
		uint64_t pid;
		if (!string_to_u64(*word, &pid) || pid > INT32_MAX)
			return error_new(STINT_ERROR_USAGE, "'%s' is not a process's number", *word);
		TRY_ALLOC(VECTOR_PUSH((struct pid_list *)field, (pid_t)pid));
	}
	return NULL;
}

#define FIELD(name) offsetof(struct trace_flags, name)
#define STYLE(name) FIELD(style.name)
#define SYSCALLS(name) FIELD(record.options.syscalls.name)

// clang-format off
static const struct flag choice_flag_table[] = {
	{ 'e', "event", VALUE_REQUIRED, parse_expression, FIELD(record),
	  "Trace these calls and events; ! leaves calls out", "NAME,..." },
	{ 0, "expr", VALUE_REQUIRED, parse_expression, FIELD(record), "The same", "NAME,..." },
	{ 0, "filter", VALUE_REQUIRED, parse_event_filter, FIELD(record.events),
	  "Filter the tracepoints of the -e before", "FILTER" },
	{ 0, "syscalls", VALUE_NONE, parse_choice, FIELD(syscalls), "Trace calls (unless -e names only events)" },
	{ 0, "duration", VALUE_REQUIRED, parse_duration, SYSCALLS(least_ns), "Keep only calls this slow", "MS" },
	{ 0, "failure", VALUE_NONE, parse_switch, SYSCALLS(only_failures), "Keep only calls that failed" },
	{ 0, "bytes", VALUE_ATTACHED, parse_data_size, SYSCALLS(most_bytes),
	  "Keep the first 32 bytes that are read or written, or N", "N", "32" },
	{ 0, "filter-pids", VALUE_REQUIRED, parse_pids, SYSCALLS(spared), "Leave these processes out", "PID,..." },
	{ 0, "kernel-syscall-graph", VALUE_NONE, parse_switch, SYSCALLS(has_kernel_frames),
	  "Keep the kernel's frames in the stacks of calls" },
	{ 0 },
};

static const struct flag shown_flag_table[] = {
	{ 'F', "pf", VALUE_UNLESS_DASH, parse_faults, STYLE(faults), "Trace page faults too", "maj|min|all", "maj" },
	{ 's', "summary", VALUE_NONE, parse_switch, FIELD(only_summary), "Print only each call's counts and times" },
	{ 'S', "with-summary", VALUE_NONE, parse_switch, STYLE(has_summary), "Print those after the lines" },
	{ 0, "errno-summary", VALUE_NONE, parse_switch, STYLE(sums_errnos), "Count each errno in the summary" },
	{ 0, "summary-mode", VALUE_REQUIRED, parse_summary_mode, STYLE(sums_threads_together),
	  "A table for each thread, or one for all", "thread|total" },
	{ 0, "max-summary", VALUE_REQUIRED, parse_unsigned, STYLE(most_rows), "Print so many rows of a table", "N" },
	{ 0, "max-events", VALUE_REQUIRED, parse_u64, STYLE(most_events), "Stop after so many lines", "N" },
	{ 0, "max-stack", VALUE_REQUIRED, parse_unsigned, STYLE(most_frames), "Print so many frames of a stack", "N" },
	{ 0, "min-stack", VALUE_REQUIRED, parse_unsigned, STYLE(least_frames), "Leave out shallower stacks", "N" },
	{ 'T', "time", VALUE_NONE, parse_switch, STYLE(has_full_times), "Count time from the clock's start" },
	{ 0, "comm", VALUE_NONE, parse_choice, FIELD(comms), "Print each thread's name (on)" },
	{ 0, "show-cpu", VALUE_NONE, parse_switch, STYLE(shows_cpus), "Print the CPU" },
	{ 0, "libtraceevent_print", VALUE_NONE, parse_switch, STYLE(uses_print_formats),
	  "Print tracepoints as `stint script` does" },
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(output),
	  "Write here, not to standard error; - is standard output", "FILE" },
	{ 'i', "input", VALUE_REQUIRED, parse_text, FIELD(input.path), "Read this recording", "FILE" },
	{ 'f', "force", VALUE_NONE, parse_switch, FIELD(input.force), "Read it whoever owns it" },
	{ 0, "bpf-summary", VALUE_NONE, parse_nothing, 0, "Sum in the kernel (always)" },
	{ 0, "sort-events", VALUE_NONE, parse_nothing, 0, "Put the lines in order of time (always)" },
	{ 0, "sched", .refusal = "Use `stint sched`, or -e sched:sched_switch." },
	{ 0, "force-btf", .refusal = "Only enums come from BTF." },
	{ 0, "print-sample", .refusal = "Use `stint trace record`, and then `stint script -D`." },
	{ 0, "tool_stats", .refusal = "Lost lines are counted where they are missing." },
	{ 0, "map-dump", .refusal = "Use bpftool." },
	{ 0 },
};

static const struct flag_loan from_record[] = {
	{ "pid", 'p' }, { "tid", 't' }, { "uid", 'u' }, { "all-cpus", 'a' }, { "cpu", 'C' }, { "cgroup", 'G' },
	{ "no-inherit" }, { "delay", 'D' }, { "call-graph" }, { "mmap-pages", 'm' }, { "proc-map-timeout" },
	{ "quiet", 'q' }, { "verbose", 'v' }, { 0 },
};
static const struct flag_loan from_trace[] = { { "pf" }, { 0 } };
// clang-format on

const struct command_syntax trace_record_syntax = {
	"trace record",
	.summary = "Store system calls in perf.data, for `stint trace -i`",
	.usage = "[FLAGS] [--] [COMMAND...]",
	.examples = "stint trace record -- ./program                      # every call\n"
		    "stint trace record --duration 5 -g -p 1234 sleep 60  # slow ones, with stacks\n",
	.groups = (const struct flag_group[]){ { choice_flag_table },
					       { .lender = &trace_syntax, from_trace },
					       { .offset = FIELD(record), &record_syntax, .lends_all = true },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	.everyday = "-e --duration --failure --call-graph -p -a -o -z",
};

const struct command_syntax trace_syntax = {
	"trace",
	command_trace,
	.summary = "Show system calls as they are made, or sum them up",
	.usage = "[FLAGS] [--] [COMMAND...] | record [ITS FLAGS]",
	.examples = "stint trace -e 'open*' --failure -- ./program       # what it cannot find\n"
		    "stint trace -s -p 1234                              # counts and times\n"
		    "stint trace --duration 10 --call-graph auto -p 1234 # who makes slow calls\n",
	.groups = (const struct flag_group[]){ { choice_flag_table },
					       { shown_flag_table },
					       { switch_flag_table, FIELD(samples) },
					       { .offset = FIELD(record), &record_syntax, from_record },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	.subcommands = (const struct command_syntax *const[]){ &trace_record_syntax, NULL },
	.everyday = "-e --duration --failure --call-graph -s -p -o -i record",
	.details =
		"-e takes names of system calls, globs, `file` for the calls that take a path, and any event of `stint "
		"record`. A ! leaves out the calls after it in its list.\n"
		"A summary is of all the calls that -e chooses, whatever --duration and --failure leave out.\n",
};

static bool is_switched(const struct trace_flags *flags)
{
	return flags->samples.switches.on || flags->samples.switches.off;
}

/// Without BPF the kernel's two tracepoints give each call's numbers.
static struct stint_error *choose_means(struct trace_flags *flags, bool is_live)
{
	struct syscall_options *syscalls = &flags->record.options.syscalls;
	OWNED(stint_error) error = syscall_tracer_check();
	if (!error) {
		// The kernel's sums know nothing of switches.
		syscalls->sends = !flags->style.hides_lines || is_switched(flags);
		syscalls->sums = (flags->style.has_summary || !is_live) && !is_switched(flags);
		return NULL;
	}
	provide_tracefs(&flags->record.events);
	OWNED(stint_error) other =
		event_list_parse(&flags->record.events, "raw_syscalls:sys_enter,raw_syscalls:sys_exit");
	if (other)
		return TAKE(error);
	if (syscalls->most_bytes || (!is_live && (syscalls->choice.patterns.count || syscalls->least_ns ||
						  syscalls->only_failures || syscalls->spared.count)))
		return error_within(TAKE(error), "%s needs BPF",
				    syscalls->most_bytes ? "--bytes" : "choosing calls while recording");
	note(flags->record.options.notes, NOTE_INFO, "calls come from tracepoints, without their paths: %s",
	     stint_error_message(error));
	return NULL;
}

static struct stint_error *plan_recording(struct trace_flags *flags, bool is_live)
{
	struct record_options *options = &flags->record.options;
	struct sampling_options *sampling = &options->sampling;
	const struct trace_style *style = &flags->style;
	if (style->faults & MAJOR_FAULTS)
		TRY(event_list_parse(&flags->record.events, "major-faults/period=1/"));
	if (style->faults & MINOR_FAULTS)
		TRY(event_list_parse(&flags->record.events, "minor-faults/period=1/"));
	if (style->hides_syscalls && !flags->record.events.count)
		return error_cure(error_new(STINT_ERROR_USAGE, "--no-syscalls leaves nothing to trace"),
				  "Name events with -e, or give -F.");
	sampling->addresses |= style->faults != 0;
	sampling->cpus = true;
	if (!sampling->call_graph.mode &&
	    (style->most_frames || style->least_frames || options->syscalls.has_kernel_frames))
		sampling->call_graph.mode = CALL_GRAPH_AUTO;
	if (sampling->call_graph.mode == CALL_GRAPH_LBR)
		return error_cure(error_new(STINT_ERROR_USAGE, "only a hardware event has branch records"),
				  "Use --call-graph auto.");
	if (style->hides_lines)
		sampling->call_graph.mode = CALL_GRAPH_NONE;
	TRY(record_flags_configure(&flags->record));
	return style->hides_syscalls ? NULL : choose_means(flags, is_live);
}

static struct stint_error *check_reading(const struct trace_flags *flags)
{
	const struct record_options *options = &flags->record.options;
	const struct target_options *target = &options->target;
	if (*options->command || target->all_cpus || target->user || target->cgroups || target->pids || target->tids ||
	    target->cpus || options->schedule.delayed || options->ring_bytes)
		return error_cure(error_new(STINT_ERROR_USAGE, "both a recording and something to trace are given"),
				  "Leave out -i, or the command and the flags that say what to trace.");
	if (is_switched(flags) && flags->style.has_summary)
		return error_cure(error_new(STINT_ERROR_USAGE, "a recording's summary cannot be switched on and off"),
				  "Leave out -i, and trace the program itself.");
	if (flags->record.events.count || options->syscalls.most_bytes)
		return error_cure(error_new(STINT_ERROR_USAGE, "with -i, %s",
					    options->syscalls.most_bytes ? "--bytes comes too late"
									 : "-e takes only system calls"),
				  "Give it to `stint trace record`. What that stores is shown.");
	return NULL;
}

struct stint_error *trace_flags_parse(const struct command_syntax *syntax, char **argv, struct trace_flags *flags)
{
	*flags = (struct trace_flags){ .record = { .options.path = "perf.data",
						   .events.notes = printed_notes(false, false) } };
	struct record_options *options = &flags->record.options;
	struct trace_style *style = &flags->style;
	char **command;
	flags->record.events.takes_markers = true;
	TRY(flags_parse(syntax, argv, flags, &command));
	options->command = command;
	options->command_line = argv;
	flags->input.quiet = flags->record.quiet;
	flags->input.verbosity = flags->record.verbosity;
	options->notes = input_notes(&flags->input);
	style->syscalls = &options->syscalls;
	style->hides_comms = flags->comms == CHOICE_NO;
	style->hides_lines = flags->only_summary || (style->sums_errnos && !style->has_summary);
	style->has_summary |= style->hides_lines;
	bool names_only_events = flags->record.events.count && !options->syscalls.choice.patterns.count;
	style->hides_syscalls = flags->syscalls == CHOICE_NO || (!flags->syscalls && names_only_events);
	return flags->input.path ? check_reading(flags) : plan_recording(flags, syntax == &trace_syntax);
}

void trace_flags_release(struct trace_flags *flags)
{
	syscall_choice_release(&flags->record.options.syscalls.choice);
	pid_list_release(&flags->record.options.syscalls.spared);
	record_flags_release(&flags->record);
	sample_flags_release(&flags->samples);
}
