#include "cli/commands.h"
#include "cli/commands/dump.h"
#include "cli/commands/script_flags.h"
#include "cli/flags/refusals.h"
#include "cli/result_file.h"
#include "render/header_text.h"
#include "render/script/counts.h"

#include <inttypes.h>

static void script_flags_release(struct script_flags *flags)
{
	sample_flags_release(&flags->samples);
	word_list_release(&flags->last_functions);
}

static struct stint_error *parse_fields(const struct flag_use *use, void *field)
{
	return field_choice_parse(field, use->text);
}

#define FIELD(name) offsetof(struct script_flags, name)
#define NO_FILTERS "stint loads no filters. Pick samples in a Python script, with -s."
static const struct flag script_flag_table[] = {
	{ 'F', "fields", VALUE_REQUIRED, parse_fields, FIELD(fields),
	  "Print these fields; +FIELD and -FIELD change the defaults", "[TYPE:]FIELDS" },
	{ 'G', "hide-call-graph", VALUE_NONE, parse_switch, FIELD(hide_chains), "Print no call chains" },
	{ 0, "reltime", VALUE_NONE, parse_switch, FIELD(samples.relative_times), "Count time from the first line" },
	{ 0, "deltatime", VALUE_NONE, parse_switch, FIELD(delta_times), "Count time from the line before" },
	{ 'L', "Latency", VALUE_NONE, parse_switch, FIELD(terse), "Print the thread's name and the CPU narrowly" },
	{ 0, "stop-bt", VALUE_REQUIRED, parse_words, FIELD(last_functions), "End call chains at these functions",
	  "SYMBOL,..." },
	{ 0, "per-event-dump", VALUE_NONE, parse_switch, FIELD(per_event),
	  "Write each event's samples to INPUT.EVENT.dump" },
	{ 's', "script", VALUE_REQUIRED, parse_script, FIELD(script),
	  "Call the handlers of this Python script; its arguments follow", "FILE" },
	{ 'g', "gen-script", VALUE_REQUIRED, parse_language, FIELD(generate),
	  "Write perf-script.py, with a handler for each event", "python" },
	{ 'l', "list", VALUE_NONE, parse_switch, FIELD(list), "List what `script report` takes" },
	{ 'D', "dump-raw-trace", VALUE_NONE, parse_switch, FIELD(dump), DUMP_HELP },
	{ 0, "dump-unsorted-raw-trace", VALUE_NONE, parse_switch, FIELD(dump), "The same as -D" },
	{ 'd', "debug-mode", VALUE_NONE, parse_switch, FIELD(check_order),
	  "Only count the samples that came too late to be put in order" },
	{ 'a', "all-cpus", VALUE_NONE, parse_nothing, 0, "Print the samples of every CPU (always)" },
	{ 0, "show-task-events", VALUE_NONE, parse_switch, FIELD(tasks), "Also print forks, execs, renames and exits" },
	{ 0, "show-mmap-events", VALUE_NONE, parse_switch, FIELD(mappings), "Also print mappings" },
	{ 0, "show-switch-events", VALUE_NONE, parse_switch, FIELD(switches), "Also print context switches" },
	{ 0, "show-lost-events", VALUE_NONE, parse_switch, FIELD(losses), "Also print where records were lost" },
	{ 0, "show-namespace-events", VALUE_NONE, parse_switch, FIELD(namespaces), "Also print namespaces" },
	{ 0, "show-cgroup-events", VALUE_NONE, parse_switch, FIELD(cgroups), "Also print new cgroups" },
	{ 0, "show-bpf-events", VALUE_NONE, parse_switch, FIELD(bpf), "Also print BPF programs as they come and go" },
	{ 0, "merge-callchains", VALUE_NONE, parse_nothing, 0, "Join deferred call chains to their samples (always)" },
	{ 0, "dlfilter", .refusal = NO_FILTERS },
	{ 0, "dlarg", .refusal = NO_FILTERS },
	{ 0, "list-dlfilters", .refusal = NO_FILTERS },
	{ 0, "addr-range", .refusal = "Use --symbols to pick functions." },
	{ 0, "show-kernel-path", .refusal = "`stint buildid-list` gives the paths of the kernel's files." },
	{ 0, "guest-code", .refusal = NO_GUEST_CODE },
	{ 0, "show-round-events", .refusal = "-D shows every record." },
	{ 0, "show-text-poke-events", .refusal = "-D shows every record." },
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
	       flags->cgroups * BIT(PERF_RECORD_CGROUP) |
	       flags->bpf * (BIT(PERF_RECORD_KSYMBOL) | BIT(PERF_RECORD_BPF_EVENT));
}

struct event_dumps {
	VECTOR_OF(struct event_file);
	/// By event too. Only the first of a name is open.
	struct event_dump {
		struct text path;
		struct destination result;
	} * files;
};

static void event_dumps_release(struct event_dumps *dumps)
{
	for (size_t i = 0; i < dumps->count; i++) {
		destination_release(&dumps->files[i].result);
		text_release(&dumps->files[i].path);
	}
	free(dumps->files);
	VECTOR_RELEASE(dumps);
}

static struct stint_error *open_event_dump(struct event_dumps *dumps, const struct input_flags *input,
					   const char *event)
{
	const char *source = input_path(input);
	struct event_file *file = VECTOR_ADD(dumps);
	TRY_ALLOC(file);
	struct event_dump *dump = &dumps->files[dumps->count - 1];
	text_format(&dump->path, "%s.", strcmp(source, "-") != 0 ? source : "pipe");
	size_t start = dump->path.count;
	text_name(&dump->path, event, 0);
	text_put(&dump->path, ".dump");
	const char *path = text_string(&dump->path);
	TRY_ALLOC(!dump->path.failed);
	// A recording does not get to choose the folder.
	for (char *slash = dump->path.items + start; (slash = strchr(slash, '/'));)
		*slash = '_';
	*file = (struct event_file){ 0 };
	while (strcmp(dumps->files[file->shared_with].path.items, path) != 0)
		file->shared_with++;
	if (&dumps->files[file->shared_with] == dump)
		TRY(result_begin((struct output_request){ path, .ignores_links = true, .sources = { source },
							  .notes = input_notes(input) },
				 &dump->result));
	file->fd = dumps->files[file->shared_with].result.file.fd;
	return NULL;
}

static struct stint_error *write_per_event(const struct input_flags *input, struct stream *stream,
					   struct script_options options)
{
	const struct recording *recording = stream_recording(stream);
	SCOPED(event_dumps) dumps = { .files = calloc(recording->events.count + 1, sizeof(*dumps.files)) };
	TRY_ALLOC(dumps.files);
	FOR_EACH(event, &recording->events)
		TRY(open_event_dump(&dumps, input, event->name));
	options.event_files.items = dumps.items;
	options.event_files.count = dumps.count;
	TRY(write_script(stream, &options, STDOUT_FILENO));
	for (size_t i = 0; i < dumps.count; i++) {
		if (dumps.items[i].shared_with != i)
			continue;
		TRY(result_end(&dumps.files[i].result, NULL));
		note(input_notes(input), NOTE_INFO, "wrote %s (%" PRIu64 " samples)", dumps.files[i].path.items,
		     dumps.items[i].samples);
	}
	return NULL;
}

static struct stint_error *count_misordered(const struct script_flags *flags, struct stream *stream)
{
	SCOPED(walk) walk = { 0 };
	walk_begin(&walk, stream, &(struct walk_options){ { .time_order = true }, .filter = &flags->samples.filter });
	uint64_t previous = 0, misordered = 0;
	for (const struct observation *seen;; previous = seen->sample.time) {
		TRY(walk_next(&walk, &seen));
		if (!seen)
			break;
		misordered += seen->sample.time < previous;
	}
	note(input_notes(&flags->input), NOTE_INFO, "Misordered timestamps: %" PRIu64, misordered);
	return NULL;
}

/// Counts have fixed columns, and are no samples to pick from.
static struct stint_error *check_for_counts(const struct script_flags *flags)
{
	const struct filter *filter = &flags->samples.filter;
	bool chooses = flags->per_event || filter_picks_tasks(filter) || filter_picks_places(filter) ||
		       filter->cpus.count || filter->times.count;
	for (size_t i = 0; i < CLASS_END; i++)
		chooses |= flags->fields.classes[i].replaced || flags->fields.classes[i].added ||
			   flags->fields.classes[i].removed;
	if (!chooses)
		return NULL;
	return error_cure(
		error_new(STINT_ERROR_USAGE,
			  "this file holds counts, to which -F, --per-event-dump and the filters do not apply"),
		"Leave them out, or use `stint stat report`.");
}

static struct stint_error *print_script(struct script_flags *flags, char **arguments, int *status)
{
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	const struct recording *recording = stream_recording(stream);
	if (flags->generate)
		return script_generate(flags, recording);
	TRY(holds_counts(stream) ? check_for_counts(flags) : NULL);
	// A script may want the terminal.
	flags->output.no_pager |= flags->script || flags->per_event;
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
		.delta_times = flags->delta_times,
		.terse = flags->terse,
		.last_functions = flags->last_functions,
		.other_records = other_records(flags),
		.filter = &flags->samples.filter,
	};
	if (flags->script)
		TRY(script_run_python(flags, stream, &options, arguments, status));
	else if (flags->check_order)
		TRY(count_misordered(flags, stream));
	else if (holds_counts(stream))
		TRY(write_counts(stream, STDOUT_FILENO));
	else if (flags->per_event)
		TRY(write_per_event(&flags->input, stream, options));
	else
		TRY(write_script(stream, &options, STDOUT_FILENO));
	return *status || holds_counts(stream) ? NULL : stream_note_missing(stream, MISSING_ANYTHING);
}

static struct stint_error *command_script(char **argv, int *status)
{
	SCOPED(script_flags) flags = { 0 };
	char **operands;
	TRY(flags_parse(&script_syntax, argv, &flags, &operands));
	if (flags.list)
		return script_list_named();
	if (*operands && !flags.script)
		return script_run_named(argv, operands, status);
	if (flags.delta_times && flags.samples.relative_times)
		return error_new(STINT_ERROR_USAGE, "--reltime and --deltatime cannot be used together");
	if (!!flags.script + flags.generate + flags.dump + flags.check_order + flags.per_event > 1)
		return error_new(STINT_ERROR_USAGE, "only one of -s, -g, -d, -D and --per-event-dump can be used");
	if (flags.dump)
		return stdout_end(dump_recording(&flags.input, &flags.output));
	return stdout_end(print_script(&flags, operands, status));
}

const struct command_syntax script_syntax = {
	"script",
	command_script,
	.summary = "Print each sample",
	.usage = "[FLAGS] [-s FILE.py [ARGUMENT...] | report flamegraph|gecko]",
	.examples = "stint script                      # every sample, with its call chain\n"
		    "stint script -F +pid              # as the Firefox Profiler wants it\n"
		    "stint script -g python            # a script to start from, for -s\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) },
					       { script_flag_table },
					       { sample_flag_table, FIELD(samples) },
					       { switch_flag_table, FIELD(samples) },
					       { output_flag_table, FIELD(output) },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	.everyday = "-i -F -G -s --show-task-events --view --pid --time --ns --header",
	.details = "Fields: comm pid tid cpu misc time period event trace ip sym symoff dso dsoff srcline addr "
		   "data_src weight ins_lat retire_lat cgroup iregs uregs brstack brstacksym brstackoff phys_addr "
		   "data_page_size code_page_size machine_pid vcpu on waker flags insn insnlen srccode metric\n"
		   "Types: hw sw trace raw break\n"
		   "A script's handlers: trace_begin trace_end process_event SYSTEM__EVENT trace_unhandled "
		   "context_switch throttle unthrottle stat__EVENT stat__interval\n"
		   "Its modules: Core Util EventClass perf_trace_context\n",
};
