// `stint profile`: records running and waiting with whole stacks, and says on one screen where the time went.
#include "cli/commands.h"
#include "cli/commands/explained_run.h"
#include "cli/commands/profile_screen.h"
#include "cli/messages.h"

struct profile_flags {
	struct explained_run run;
	bool leaves_environment, leaves_names;
	struct screen_flags screen;
};

static void profile_flags_release(struct profile_flags *flags)
{
	sample_flags_release(&flags->screen.samples);
}

#define FIELD(name) offsetof(struct profile_flags, name)
static const struct flag profile_flag_table[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(run.path), "Keep the recording here (perf.data)", "FILE" },
	{ 'i', "input", VALUE_REQUIRED, parse_text, FIELD(screen.input.path), "Show the screen of this recording again",
	  "FILE" },
	{ 'p', "pid", VALUE_REQUIRED, parse_text, FIELD(run.pids),
	  "Profile these processes and their descendants; with -i, only these", "PID,..." },
	{ 0, "duration", VALUE_REQUIRED, parse_seconds, FIELD(run.duration_ms), "Stop after this long", "SECONDS" },
	{ 0, "heap", VALUE_ATTACHED, parse_heap, FIELD(screen.heap),
	  "Say where the memory went; sample so many bytes apart", "BYTES" },
	{ 0, "no-cmdlines", VALUE_NONE, parse_switch, FIELD(run.hides_arguments),
	  "Do not record each process's arguments" },
	{ 0, "no-runtime-env", VALUE_NONE, parse_switch, FIELD(leaves_environment),
	  "Do not set the variables that make node and .NET name their code" },
	{ 0, "no-names", VALUE_NONE, parse_switch, FIELD(leaves_names),
	  "Do not put names and lines into the recording" },
	{ 0, "json", VALUE_NONE, parse_switch, FIELD(screen.json), "Print one JSON object instead" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(screen.input.verbosity), "Give every note, however small" },
	{ 0 },
};

static const struct command_syntax reader = { .groups = (const struct flag_group[]){
						      { input_flag_table, FIELD(screen.input) },
						      { sample_flag_table, FIELD(screen.samples) },
						      { 0 } } };
static const struct flag_loan from_reader[] = {
	{ "comms", 'c' }, { "dsos", 'd' }, { "symbols", 'S' }, { "tid" },	 { "time" }, { "symfs" },
	{ "kallsyms" },	  { "vmlinux" },   { "workers" },      { "force", 'f' }, { 0 },
};

static struct stint_error *show_again(struct profile_flags *flags, char **command, struct remarks *remarks)
{
	if (*command || shapes_recording(&flags->run))
		return error_cure(error_new(STINT_ERROR_USAGE, "-i shows a recording, and makes none"),
				  "Leave out the command, -o, -F, -m, -N and --duration.");
	if (!strcmp(flags->screen.input.path, "-"))
		return error_cure(error_new(STINT_ERROR_USAGE, "the screen cannot be made from a pipe"),
				  "Give -i a file.");
	if (flags->run.pids)
		TRY(error_within(ranges_parse(&flags->screen.samples.filter.pids, flags->run.pids), "--pid"));
	return stdout_end(print_screen(&flags->screen, false, remarks));
}

static struct stint_error *check_flags(const struct profile_flags *flags, char **command)
{
	if (!*command == !flags->run.pids)
		return error_cure(error_new(STINT_ERROR_USAGE, *command ? "both a command and -p are given"
									: "there is nothing to profile"),
				  "Use `stint profile -- COMMAND`, `stint profile -p PID` or `stint profile -i FILE`.");
	if (flags->run.frequency && flags->screen.heap.is_on)
		return error_cure(error_new(STINT_ERROR_USAGE, "--heap samples by bytes, not by time"),
				  "Leave out -F, or give --heap=BYTES.");
	return NULL;
}

static struct stint_error *command_profile(char **argv, int *status)
{
	SCOPED(profile_flags) flags = { 0 };
	char **command;
	TRY(flags_parse(&profile_syntax, argv, &flags, &command));
	SCOPED(remarks) remarks = { 0 };
	remarks_init(&remarks, flags.screen.input.verbosity ? NOTE_DETAIL : NOTE_WARNING);
	// A reader's own -v would give C++ names their parameters.
	flags.screen.input.verbosity = 0;
	if (flags.screen.input.path)
		return show_again(&flags, command, &remarks);
	TRY(check_flags(&flags, command));
	flags.run.sets_environment = !flags.leaves_environment;
	flags.run.adds_names = !flags.leaves_names;
	const struct sample_flags *samples = &flags.screen.samples;
	const struct binary_search search = { samples->symfs, samples->kallsyms, samples->vmlinux };
	SCOPED(record_outcome) outcome = { .search = &search };
	flags.run.heap = flags.screen.heap;
	TRY(record_to_explain(&flags.run, argv, command, &remarks.notes, &outcome));
	flags.screen.input.path = record_outcome_path(&outcome);
	flags.screen.input.force = true;
	TRY(stdout_end(print_screen(&flags.screen, true, &remarks)));
	pass_on_outcome(&outcome, status);
	return NULL;
}

const struct command_syntax profile_syntax = {
	"profile",
	command_profile,
	.summary = "Say why a command is slow, running or waiting",
	.usage = "[FLAGS] -- COMMAND...",
	.examples = "stint profile -- ./program            # why is it slow?\n"
		    "stint profile -p 1234 --duration 10   # the same for a running server\n"
		    "stint profile --heap -- ./program     # why is it big?\n"
		    "stint profile -i perf.data --json     # the last one again, for a program\n",
	.groups = (const struct flag_group[]){ { profile_flag_table },
					       { explained_flag_table, FIELD(run) },
					       { .lender = &reader, .loans = from_reader },
					       { output_flag_table, FIELD(screen.output) },
					       { 0 } },
	.everyday = "-o -i -p --duration -F --heap --json --comms --tid --time -v",
	.operands = OPERANDS_PROGRAM,
	.details = "It records running and waiting with whole stacks, says on one screen where the time went, and "
		   "writes a flame graph beside the recording.\n",
};
