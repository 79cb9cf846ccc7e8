#include "cli/top_flags.h"

#include "cli/messages.h"

#define LEAST_DELAY_SECONDS 0.1
#define MOST_DELAY_SECONDS 86400.0

/// A flag of another command, by its name or else its letter. Some of those letters mean something else in `top`.
struct loan {
	const char *name;
	char letter;
};

// clang-format off
static const struct loan from_record[] = {
	{ "pid", 'p' }, { "tid", 't' }, { "uid", 'u' }, { "all-cpus", 'a' }, { "cpu", 'C' }, { "cgroup", 'G' },
	{ "no-inherit", 'i' }, { "event", 'e' }, { "filter" }, { "freq", 'F' }, { "count", 'c' }, { NULL, 'g' },
	{ "call-graph" }, { "branch-any", 'b' }, { "branch-filter", 'j' }, { "all-cgroups" }, { "namespaces" },
	{ "no-bpf-event" }, { "mmap-pages", 'm' }, { "realtime", 'r' }, { "off-cpu" }, { "off-cpu-thresh" },
};
static const struct loan from_report[] = {
	{ "tui" }, { "stdio" }, { "stdio-color" }, { "sort", 's' }, { "fields" }, { "children" },
	{ "show-nr-samples", 'n' }, { "show-total-period" }, { "show-cpu-utilization" }, { "hierarchy", 'H' },
	{ "percent-limit" }, { "percentage" }, { "view" }, { "comms" }, { "dsos" }, { "symbols" }, { "max-stack" },
	{ "inline" }, { "demangle" }, { "demangle-kernel" }, { "symfs" }, { "kallsyms" }, { "vmlinux", 'k' },
	{ "no-source" }, { "asm-raw" }, { "disassembler-style", 'M' }, { "objdump" }, { "prefix" }, { "prefix-strip" },
	{ "column-widths", 'w' }, { "ignore-callees" }, { "stitch-lbr" }, { "force" }, { "workers" },
	{ "verbose", 'v' },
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
#define DESCRIBED_FIRST "Existing tasks are always described in full."
#define NO_SWITCHING "Press f to freeze the picture."
static const struct flag top_flag_table[] = {
	{ 'd', "delay", VALUE_REQUIRED, parse_delay, FIELD(delay_ns), "Refresh this often (2)", "SECONDS" },
	{ 'z', "zero", VALUE_NONE, parse_switch, FIELD(zero), "Show only the samples since the last refresh" },
	{ 'E', "entries", VALUE_REQUIRED, parse_unsigned, FIELD(entries), "With --stdio, print this many rows", "N" },
	{ 0, "iterations", VALUE_REQUIRED, parse_unsigned, FIELD(iterations), "End after this many refreshes", "N" },
	{ 'K', "hide_kernel_symbols", VALUE_NONE, parse_switch, FIELD(record.options.sampling.only_user),
	  "Sample only in user space" },
	{ 'U', "hide_user_symbols", VALUE_NONE, parse_switch, FIELD(record.options.sampling.only_kernel),
	  "Sample only in the kernel" },
	{ 'f', "count-filter", .refusal = "Use --percent-limit." },
	{ 'D', "dump-symtab", .refusal = "Use nm." },
	{ 0, "sym-annotate", .refusal = "Press a on the function." },
	{ 0, "group", .refusal = "Write the group in braces: -e '{cycles,instructions}'." },
	{ 0, "group-sort-idx", .refusal = "Press the event's number, from 0." },
	{ 0, "overwrite", .refusal = "The rings are always drained, and losses are counted." },
	{ 0, "ignore-vmlinux", .refusal = "The running kernel's own code is always preferred." },
	{ 0, "raw-trace", .refusal = "Use `stint script`." },
	{ 0, "num-thread-synthesize", .refusal = DESCRIBED_FIRST },
	{ 0, "proc-map-timeout", .refusal = DESCRIBED_FIRST },
	{ 0, "switch-on", .refusal = NO_SWITCHING },
	{ 0, "switch-off", .refusal = NO_SWITCHING },
	{ 0, "show-on-off-events", .refusal = NO_SWITCHING },
	{ 0 },
};

/// Fills TABLE, which is zeroed and has room for one more than the loans.
static void borrow(const struct command_syntax *lender, const struct loan *loans, size_t count, struct flag *table)
{
	for (const struct loan *loan = loans; loan < loans + count; loan++) {
		for (const struct flag_group *group = lender->groups; group->flags; group++) {
			for (const struct flag *flag = group->flags; flag->letter || flag->name; flag++) {
				if (loan->name ? !flag->name || strcmp(flag->name, loan->name)
					       : flag->letter != loan->letter)
					continue;
				*table = *flag;
				table->letter = loan->letter;
				table->offset += group->offset;
			}
		}
		table += table->letter || table->name;
	}
}

struct stint_error *top_flags_parse(char **argv, struct top_flags *flags)
{
	struct flag recording[COUNT_OF(from_record) + 1] = { 0 }, reporting[COUNT_OF(from_report) + 1] = { 0 };
	borrow(&record_syntax, from_record, COUNT_OF(from_record), recording);
	borrow(&report_syntax, from_report, COUNT_OF(from_report), reporting);
	const struct command_syntax syntax = {
		"top",
		"usage: stint top [FLAGS] [--] [COMMAND...]\n\n"
		"  stint top                                      # the whole machine\n"
		"  stint top -p 1234 --call-graph auto            # a running process, with call chains\n"
		"  stint top --stdio --iterations 3 -- ./program  # a command, as text\n",
		(const struct flag_group[]){
			{ recording, FIELD(record) }, { top_flag_table }, { reporting, FIELD(report) }, { 0 } },
		.takes_operands = true,
	};
	*flags =
		(struct top_flags){ .record.events.notes = printed_notes(false, false), .delay_ns = 2 * NS_PER_SECOND };
	report_flags_begin(&flags->report);
	flags->report.default_keys = "dso,symbol";
	char **command;
	TRY(flags_parse(&syntax, argv, flags, &command));
	struct record_options *options = &flags->record.options;
	if (options->sampling.only_user && options->sampling.only_kernel)
		return error_cure(error_new(STINT_ERROR_USAGE, "-K and -U together leave nothing to show"),
				  "Leave out one of them.");
	enum view view = flags->report.samples.view;
	if ((view == VIEW_WAIT || view == VIEW_WALL) && !options->sampling.waits.means)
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
