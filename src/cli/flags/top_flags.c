#include "cli/flags/top_flags.h"

#include "cli/commands.h"
#include "cli/flags/refusals.h"
#include "cli/messages.h"

#define LEAST_DELAY_SECONDS 0.1
#define MOST_DELAY_SECONDS 86400.0

// Some of these flags' letters mean something else in `top`.
// clang-format off
static const struct flag_loan from_record[] = {
	{ "pid", 'p' }, { "tid", 't' }, { "uid", 'u' }, { "all-cpus", 'a' }, { "cpu", 'C' }, { "cgroup", 'G' },
	{ "no-inherit", 'i' }, { "event", 'e' }, { "filter" }, { "freq", 'F' }, { "count", 'c' }, { NULL, 'g' },
	{ "call-graph" }, { "branch-any", 'b' }, { "branch-filter", 'j' }, { "all-cgroups" }, { "namespaces" },
	{ "no-bpf-event" }, { "mmap-pages", 'm' }, { "realtime", 'r' }, { "off-cpu" }, { "off-cpu-thresh" },
	{ "proc-map-timeout" }, { "num-thread-synthesize" }, { "group" }, { 0 },
};
static const struct flag_loan from_report[] = {
	{ "tui" }, { "stdio" }, { "stdio-color" }, { "fields" }, { "children" },
	{ "show-nr-samples", 'n' }, { "show-total-period" }, { "show-cpu-utilization" }, { "hierarchy", 'H' },
	{ "percent-limit" }, { "percentage" }, { "view" }, { "comms" }, { "dsos" }, { "symbols" }, { "max-stack" },
	{ "inline" }, { "demangle" }, { "demangle-kernel" }, { "symfs" }, { "kallsyms" }, { "vmlinux", 'k' },
	{ "no-source" }, { "asm-raw" }, { "disassembler-style", 'M' }, { "objdump" }, { "prefix" }, { "prefix-strip" },
	{ "column-widths", 'w' }, { "ignore-callees" }, { "stitch-lbr" }, { "force" }, { "workers" },
	{ "verbose", 'v' }, { "addr2line" }, { "branch-history" }, { "ignore-vmlinux" }, { "weight" },
	{ "raw-trace" }, { "wakers" }, { "objects" }, { "switch-on" }, { "switch-off" }, { "show-on-off-events" },
	{ "group-sort-idx" }, { "parent" }, { 0 },
};
// clang-format on

static struct stint_error *parse_delay(const struct flag_use *use, void *field)
{
	char *end;
	double seconds = strtod(use->text, &end);
	if (*end || !(seconds >= LEAST_DELAY_SECONDS && seconds <= MOST_DELAY_SECONDS))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a number of seconds from %g to %g", use->text,
				 LEAST_DELAY_SECONDS, MOST_DELAY_SECONDS);
	*(uint64_t *)field = (uint64_t)(seconds * NS_PER_SECOND);
	return NULL;
}

#define FIELD(name) offsetof(struct top_flags, name)
static const struct flag top_flag_table[] = {
	{ 'd', "delay", VALUE_REQUIRED, parse_delay, FIELD(delay_ns), "Refresh this often (2)", "SECONDS" },
	{ 's', "sort", VALUE_REQUIRED, parse_text, FIELD(report.sort), "Tell rows apart by these keys (dso,symbol)",
	  "KEYS" },
	{ 'z', "zero", VALUE_NONE, parse_switch, FIELD(zero), "Show only the samples since the last refresh" },
	{ 'E', "entries", VALUE_REQUIRED, parse_unsigned, FIELD(entries), "With --stdio, print this many rows", "N" },
	{ 0, "iterations", VALUE_REQUIRED, parse_unsigned, FIELD(iterations), "End after this many refreshes", "N" },
	{ 'K', "hide_kernel_symbols", VALUE_NONE, parse_switch, FIELD(record.options.sampling.only_user),
	  "Sample only in user space" },
	{ 'U', "hide_user_symbols", VALUE_NONE, parse_switch, FIELD(record.options.sampling.only_kernel),
	  "Sample only in the kernel" },
	{ 'f', "count-filter", VALUE_REQUIRED, parse_u64, FIELD(report.least_samples),
	  "Hide rows with fewer samples of their own", "N" },
	{ 'D', "dump-symtab", .refusal = "Use nm." },
	{ 0, "sym-annotate", VALUE_REQUIRED, parse_text, FIELD(annotated),
	  "Open this function's code once it has samples", "NAME" },
	{ 0, "overwrite", .refusal = "The rings are always drained, and losses are counted." },
	{ 0 },
};

const struct command_syntax top_syntax = {
	"top",
	command_top,
	.summary = "Show where the time is going, as it goes",
	.usage = "[FLAGS] [--] [COMMAND...]",
	.examples = "stint top                                      # the whole machine\n"
		    "stint top -p 1234 --call-graph auto            # a process, with call chains\n"
		    "stint top --stdio --iterations 3 -- ./program  # a command, as text\n",
	.groups = (const struct flag_group[]){ { .offset = FIELD(record), &record_syntax, from_record },
					       { top_flag_table },
					       { .offset = FIELD(report), &report_syntax, from_report },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	.everyday = "-p -e -F --call-graph -d -z --iterations --stdio -s --view",
};

struct stint_error *top_flags_parse(char **argv, struct top_flags *flags)
{
	*flags =
		(struct top_flags){ .record.events.notes = printed_notes(false, false), .delay_ns = 2 * NS_PER_SECOND };
	flags->record.chains_setting = "top.call-graph";
	report_flags_begin(&flags->report);
	flags->report.default_keys = "dso,symbol";
	char **command;
	TRY(flags_parse(&top_syntax, argv, flags, &command));
	struct record_options *options = &flags->record.options;
	if (options->sampling.only_user && options->sampling.only_kernel)
		return error_cure(error_new(STINT_ERROR_USAGE, "-K and -U together leave nothing to show"),
				  "Leave out one of them.");
	const struct view *view = flags->report.samples.view;
	if (((view && view->needs_waits) || input_cause_frames(&flags->report.samples)) &&
	    !options->sampling.waits.means)
		options->sampling.waits.means = WAITS_BEST;
	// For --sort cpu.
	options->sampling.cpus = true;
	options->command = command;
	options->command_line = argv;
	TRY(record_flags_configure(&flags->record));
	return report_flags_check(&flags->report);
}

void top_flags_release(struct top_flags *flags)
{
	record_flags_release(&flags->record);
	report_flags_release(&flags->report);
}
