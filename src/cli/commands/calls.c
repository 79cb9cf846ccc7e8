// `stint calls`: times every call of some functions, and says why the slowest were slow.
#include "render/calls/calls.h"
#include "cli/commands.h"
#include "cli/commands/explained_run.h"
#include "cli/commands/profile_screen.h"
#include "cli/messages.h"
#include "cli/named_input.h"
#include "cli/shell_word.h"
#include "rewrite/spool.h"

struct calls_flags {
	struct explained_run run;
	struct call_options calls;
	struct named_flags reading;
	struct output_flags output;
	bool json;
};

static void calls_flags_release(struct calls_flags *flags)
{
	named_flags_release(&flags->reading);
}

#define FIELD(name) offsetof(struct calls_flags, name)
static const struct flag calls_flag_table[] = {
	{ 'p', "pid", VALUE_REQUIRED, parse_text, FIELD(run.pids),
	  "Time the calls in these processes and their descendants", "PID,..." },
	{ 0, "duration", VALUE_REQUIRED, parse_seconds, FIELD(run.duration_ms), "Stop after this long", "SECONDS" },
	{ 'x', "exec", VALUE_REQUIRED, parse_text, FIELD(calls.file), "The functions are in this program or library",
	  "FILE" },
	{ 0, "kernel", VALUE_NONE, parse_switch, FIELD(calls.only_kernel), "The functions are the kernel's" },
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(run.path), "Keep the recording here (perf.data)", "FILE" },
	{ 'i', "input", VALUE_REQUIRED, parse_text, FIELD(reading.input.path), "Show the calls of this recording again",
	  "FILE" },
	{ 0, "json", VALUE_NONE, parse_switch, FIELD(json), "Print one JSON object instead" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(reading.input.verbosity), "Give every note, however small" },
	{ 0 },
};

static const struct command_syntax reader = { .groups = (const struct flag_group[]){
						      { input_flag_table, FIELD(reading.input) },
						      { sample_flag_table, FIELD(reading.samples) },
						      { 0 } } };
static const struct flag_loan from_reader[] = {
	{ "slower-than" }, { "symfs" }, { "kallsyms" }, { "vmlinux" }, { "workers" }, { "force", 'f' }, { 0 },
};

struct explanations {
	VECTOR_OF(struct call_causes);
};

static void explanations_release(struct explanations *explanations)
{
	FOR_EACH(causes, explanations)
		call_causes_release(causes);
	VECTOR_RELEASE(explanations);
}

static struct stint_error *read_view(struct named_flags *flags, const struct view *view, struct named_profile *named)
{
	flags->samples.view = view;
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	stream_add_cause_frames(stream, NEEDS_WAKERS | NEEDS_OBJECTS, false);
	return named_read(stream, flags, &(struct named_plan){ 0 }, named);
}

static struct stint_error *explain(struct named_flags *flags, struct call_causes *causes)
{
	flags->samples.calls.only = causes->function;
	SCOPED(call_spans) all = { 0 };
	SCOPED(call_spans) slow = { 0 };
	TRY(call_spans_gather(&flags->samples.calls, false, &all));
	TRY(call_spans_gather(&flags->samples.calls, true, &slow));
	SCOPED(named_profile) named = { BY_FILE };
	TRY(all.calls.count ? read_view(flags, &calls_view, &named) : NULL);
	TRY(slow.calls.count ? read_view(flags, &slow_view, &named) : NULL);
	TRY(named_settle(&named));
	return call_causes_find(causes, &named, &all, &slow);
}

static bool is_named(const struct call_options *calls, const char *name)
{
	for (size_t i = 0; i < calls->count; i++)
		if (!strcmp(calls->names[i], name))
			return true;
	return !calls->count;
}

static void text_next_steps(struct text *out, const struct calls_flags *flags, const char *path, bool has_slow)
{
	static const char *const commands[] = { "flame", "report --wakers" };
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		text_format(out, "  stint %s --view %s -i ", commands[i], has_slow ? "slow" : "calls");
		text_shell_word(out, path);
		if (has_slow && flags->reading.samples.calls.slow_ns)
			text_format(out, " --slower-than %.9gms",
				    (double)flags->reading.samples.calls.slow_ns / NS_PER_MS);
		text_char(out, '\n');
	}
}

static struct stint_error *print_explanations(const struct calls_flags *flags, const struct explanations *explanations,
					      const char *path, const struct remarks *remarks)
{
	SCOPED(text) out = { 0 };
	if (flags->json) {
		text_calls_json(&out, explanations->items, explanations->count, path, &remarks->kept);
		return text_flush(&out, STDOUT_FILENO);
	}
	const struct screen_style style = style_of_stdout(&flags->output);
	bool has_calls = false, has_slow = false;
	FOR_EACH(causes, explanations) {
		text_calls(&out, causes, &style);
		has_calls |= causes->count > 0;
		has_slow |= causes->slow_count > 0;
	}
	text_remarks(&out, remarks, &style);
	if (has_calls) {
		text_heading(&out, "Next", style.colour);
		text_next_steps(&out, flags, path, has_slow);
	}
	return text_flush(&out, STDOUT_FILENO);
}

/// Of all the recording's functions, unless the flags name some. LOG starts empty.
static struct stint_error *print_calls(struct calls_flags *flags, struct call_log *log, struct remarks *remarks)
{
	struct input_flags *input = &flags->reading.input;
	const char *path = input->path;
	input->notes = &remarks->notes;
	SCOPED(spool) spool = NO_SPOOL;
	TRY(spool_input(&spool, &input->path, input->force));
	OWNED(reader) recording = NULL;
	TRY(input_open_reader(input, &recording));
	TRY(call_log_read(recording, log));
	for (size_t i = 0; i < flags->calls.count; i++)
		TRY(call_log_require(log, flags->calls.names[i]));
	flags->reading.samples.calls.log = log;
	SCOPED(explanations) explanations = { 0 };
	FOR_EACH(function, log) {
		if (!is_named(&flags->calls, function->described.name))
			continue;
		TRY_ALLOC(VECTOR_PUSH(&explanations, (struct call_causes){ function }));
		note_call_caveats(function, &remarks->notes);
		TRY(explain(&flags->reading, VECTOR_LAST(&explanations)));
	}
	return print_explanations(flags, &explanations, path, remarks);
}

static struct stint_error *check_flags(const struct calls_flags *flags, char **command)
{
	const struct explained_run *run = &flags->run;
	const struct call_options *calls = &flags->calls;
	if (flags->reading.input.path)
		return *command || run->pids || shapes_recording(run) || calls->file || calls->only_kernel
			       ? error_cure(error_new(STINT_ERROR_USAGE, "-i shows a recording, and makes none"),
					    "Leave out the command, -p, -o, -F, -m, -N, -x, --kernel and --duration.")
			       : NULL;
	if (calls->file && calls->only_kernel)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "both -x and --kernel are given"),
			"Leave out one. Without either, the program, its libraries and the kernel are searched.");
	if (!calls->count || !*command == !run->pids)
		return error_cure(error_new(STINT_ERROR_USAGE, !calls->count ? "no function is named"
							       : *command    ? "both a command and -p are given"
									     : "there is no command and no -p"),
				  "Use `stint calls FUNCTION -- COMMAND` or `stint calls FUNCTION -p PID`.");
	return NULL;
}

static struct stint_error *command_calls(char **argv, int *status)
{
	// Flags may follow the functions, so only -- can tell those from the command.
	AUTO_VECTOR VECTOR(char *) words = { 0 };
	char **command = argv;
	for (; *command && strcmp(*command, "--") != 0; command++)
		TRY_ALLOC(VECTOR_PUSH(&words, *command));
	command += *command != NULL;
	TRY_ALLOC(VECTOR_PUSH(&words, NULL));
	SCOPED(calls_flags) flags = { 0 };
	char **names;
	TRY(flags_parse(&calls_syntax, words.items, &flags, &names));
	for (flags.calls.names = names; names[flags.calls.count];)
		flags.calls.count++;
	TRY(check_flags(&flags, command));
	SCOPED(call_log) log = { 0 };
	SCOPED(remarks) remarks = { 0 };
	remarks_init(&remarks, flags.reading.input.verbosity ? NOTE_DETAIL : NOTE_WARNING);
	// A reader's own -v would give C++ names their parameters.
	flags.reading.input.verbosity = 0;
	if (flags.reading.input.path)
		return stdout_end(print_calls(&flags, &log, &remarks));

	SCOPED(record_outcome) outcome = { 0 };
	flags.run.calls = flags.calls;
	flags.run.hides_arguments = true;
	TRY(record_to_explain(&flags.run, argv, command, &remarks.notes, &outcome));
	flags.reading.input.path = record_outcome_path(&outcome);
	flags.reading.input.force = true;
	flags.calls.count = 0;
	TRY(stdout_end(print_calls(&flags, &log, &remarks)));
	pass_on_outcome(&outcome, status);
	return NULL;
}

const struct command_syntax calls_syntax = {
	"calls",
	command_calls,
	.summary = "Time each call of a function, and say why the slowest were slow",
	.usage = "[FLAGS] FUNCTION... [-p PID | -- COMMAND...]",
	.examples = "stint calls handle -- ./program           # why is one request in 200 slow?\n"
		    "stint calls handle -p 1234 --duration 10  # the same for a running server\n"
		    "stint calls -i perf.data --json           # the last one again, for a program\n",
	.groups = (const struct flag_group[]){ { calls_flag_table },
					       { explained_flag_table, FIELD(run) },
					       { .lender = &reader, .loans = from_reader },
					       { output_flag_table, FIELD(output) },
					       { 0 } },
	.everyday = "-p --duration -x --kernel --slower-than -o -i -F --json",
	.operands = OPERANDS_WORDS,
	.details = "A function is a name or a glob, in the program, its libraries or the kernel. It needs root.\n",
};
