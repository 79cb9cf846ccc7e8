#include "render/script/script.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "cli/flags/refusals.h"
#include "cli/output.h"
#include "render/header_text.h"

struct script_flags {
	struct input_flags input;
	struct sample_flags samples;
	struct output_flags output;
	struct field_choice fields;
	bool hide_chains;
	bool tasks, mappings, switches, losses, namespaces, cgroups;
};

static void script_flags_release(struct script_flags *flags)
{
	sample_flags_release(&flags->samples);
}

static struct stint_error *parse_fields(const struct flag_use *use, void *field)
{
	return field_choice_parse(field, use->text);
}

#define FIELD(name) offsetof(struct script_flags, name)
#define NO_SCRIPTS "stint runs no Perl or Python. Pipe its text into your program, choosing fields with -F."
static const struct flag script_flag_table[] = {
	{ 'F', "fields", VALUE_REQUIRED, parse_fields, FIELD(fields),
	  "Print these fields; +FIELD and -FIELD change the defaults", "[TYPE:]FIELDS" },
	{ 'G', "hide-call-graph", VALUE_NONE, parse_switch, FIELD(hide_chains), "Print no call chains" },
	{ 0, "reltime", VALUE_NONE, parse_switch, FIELD(samples.relative_times), "Count time from the first line" },
	{ 0, "show-task-events", VALUE_NONE, parse_switch, FIELD(tasks), "Also print forks, execs, renames and exits" },
	{ 0, "show-mmap-events", VALUE_NONE, parse_switch, FIELD(mappings), "Also print mappings" },
	{ 0, "show-switch-events", VALUE_NONE, parse_switch, FIELD(switches), "Also print context switches" },
	{ 0, "show-lost-events", VALUE_NONE, parse_switch, FIELD(losses), "Also print where records were lost" },
	{ 0, "show-namespace-events", VALUE_NONE, parse_switch, FIELD(namespaces), "Also print namespaces" },
	{ 0, "show-cgroup-events", VALUE_NONE, parse_switch, FIELD(cgroups), "Also print new cgroups" },
	{ 0, "merge-callchains", VALUE_NONE, parse_nothing, 0, "Join deferred call chains to their samples (always)" },
	{ 's', "script", .refusal = NO_SCRIPTS },
	{ 'g', "gen-script", .refusal = NO_SCRIPTS },
	{ 'l', "list", .refusal = NO_SCRIPTS },
	{ 0, "dlfilter", .refusal = NO_SCRIPTS },
	{ 0, "dlarg", .refusal = NO_SCRIPTS },
	{ 0, "list-dlfilters", .refusal = NO_SCRIPTS },
	{ 'a', "all-cpus", .refusal = "Record with `stint record -a` first." },
	{ 'L', "Latency", .refusal = "The tracer's flags are not shown. `stint report -D` has the raw data." },
	{ 'd', "debug-mode", .refusal = "`stint report --stats` counts the records, and those lost." },
	{ 0, "addr-range", .refusal = "Use --symbols to pick functions." },
	{ 0, "stop-bt", .refusal = "Use --max-stack." },
	{ 0, "show-kernel-path", .refusal = "`stint buildid-list` gives the paths of the kernel's files." },
	{ 0, "guest-code", .refusal = NO_GUEST_CODE },
	{ 0, "switch-on", .refusal = NO_SWITCHING },
	{ 0, "switch-off", .refusal = NO_SWITCHING },
	{ 0, "show-on-off-events", .refusal = NO_SWITCHING },
	{ 0, "dump-unsorted-raw-trace", .refusal = USE_DUMP },
	{ 'D', "dump-raw-trace", .refusal = USE_DUMP },
	{ 0, "show-round-events", .refusal = USE_DUMP },
	{ 0, "show-bpf-events", .refusal = USE_DUMP },
	{ 0, "show-text-poke-events", .refusal = USE_DUMP },
	{ 0, "deltatime", .refusal = "Use --reltime." },
	{ 0, "per-event-dump", .refusal = "Pick events with -F TYPE:FIELDS, or by their names in the text." },
	{ 0, "insn-trace", .refusal = NO_HARDWARE_TRACES },
	{ 0, "call-trace", .refusal = NO_HARDWARE_TRACES },
	{ 0, "call-ret-trace", .refusal = NO_HARDWARE_TRACES },
	{ 0, "graph-function", .refusal = NO_HARDWARE_TRACES },
	{ 0, "max-blocks", .refusal = "Instructions between branches are not shown. Use -F brstacksym." },
	{ 0, "xed", .refusal = NO_HARDWARE_TRACES },
	{ 0 },
};

static uint64_t other_records(const struct script_flags *flags)
{
	return flags->tasks * (BIT(PERF_RECORD_COMM) | BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_EXIT)) |
	       flags->mappings * (BIT(PERF_RECORD_MMAP) | BIT(PERF_RECORD_MMAP2)) |
	       flags->switches * (BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE)) |
	       flags->losses * BIT(PERF_RECORD_LOST) | flags->namespaces * BIT(PERF_RECORD_NAMESPACES) |
	       flags->cgroups * BIT(PERF_RECORD_CGROUP);
}

static struct stint_error *print_script(struct script_flags *flags)
{
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	const struct recording *recording = stream_recording(stream);
	stdout_begin(&flags->output);
	if (flags->samples.header || flags->samples.header_only) {
		SCOPED(text) header = { 0 };
		text_header(&header, recording, flags->samples.topology);
		TRY(text_flush(&header, STDOUT_FILENO));
	}
	if (flags->samples.header_only)
		return NULL;
	struct script_options options = {
		.fields = flags->fields,
		.most_frames = flags->hide_chains ? 0 : input_most_frames(&flags->samples),
		.source = input_source(&flags->samples, true, true),
		.nanoseconds = flags->samples.nanoseconds,
		.relative_times = flags->samples.relative_times,
		.other_records = other_records(flags),
		.filter = &flags->samples.filter,
	};
	TRY(write_script(stream, &options, STDOUT_FILENO));
	return stream_note_missing(stream, MISSING_ANYTHING);
}

static struct stint_error *command_script(char **argv, int *status)
{
	SCOPED(script_flags) flags = { 0 };
	TRY(flags_parse(&script_syntax, argv, &flags, NULL));
	return stdout_end(print_script(&flags));
}

const struct command_syntax script_syntax = {
	"script",
	command_script,
	.summary = "Print each sample",
	.usage = "[FLAGS]",
	.examples = "stint script                      # every sample, with its call chain\n"
		    "stint script -F +pid              # as the Firefox Profiler wants it\n"
		    "stint script -G -F time,ip,sym    # a line a sample\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) },
					       { script_flag_table },
					       { sample_flag_table, FIELD(samples) },
					       { output_flag_table, FIELD(output) },
					       { 0 } },
	.operand_refusal = NO_SCRIPTS,
	.everyday = "-i -F -G --show-task-events --show-mmap-events --view --pid --time --ns --header",
	.details = "Fields: comm pid tid cpu misc time period event trace ip sym symoff dso dsoff srcline addr "
		   "data_src weight ins_lat retire_lat cgroup iregs uregs brstack brstacksym brstackoff phys_addr "
		   "data_page_size code_page_size machine_pid vcpu on waker\n"
		   "Types: hw sw trace raw break\n",
};
