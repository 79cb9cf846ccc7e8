#include "cli/commands/analyses.h"

#include "analysis/run.h"
#include "cli/commands.h"
#include "cli/commands/dump.h"
#include "cli/commands/mem.h"
#include "cli/commands/record.h"
#include "cli/flags/input_flags.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "render/table/table_writer.h"

#define DECLARE(name) extern const struct analysis name##_analysis;
#define ADDRESS(name) &name##_analysis,
FOR_EACH_ANALYSIS(DECLARE)
static const struct analysis *const analyses[] = { FOR_EACH_ANALYSIS(ADDRESS) };

struct command_syntax analysis_syntaxes[ANALYSIS_COUNT];
static struct arena descriptions;

struct analysis_flags {
	struct input_flags input;
	struct sample_flags samples;
	struct output_flags output;
	bool json, dump;
	const char *pids;
	max_align_t state[];
};

#define FIELD(name) offsetof(struct analysis_flags, name)
static const struct flag analysis_flag_table[] = {
	{ 0, "json", VALUE_NONE, parse_switch, FIELD(json), "Print each row as a line of JSON" },
	{ 0 },
};
static const struct flag recording_flag_table[] = {
	{ 'p', "pid", VALUE_REQUIRED, parse_text, FIELD(pids), "Record these processes and their descendants first",
	  "PID,..." },
	{ 0 },
};
static const struct flag dump_flag_table[] = {
	{ 'D', "dump-raw-trace", VALUE_NONE, parse_switch, FIELD(dump), DUMP_HELP },
	{ 0 },
};
static const struct flag no_flags[] = { { 0 } };
static const struct command_syntax lender = { .groups = (const struct flag_group[]){
						      { sample_flag_table, FIELD(samples) }, { 0 } } };
static const struct flag_loan usual_loans[] = { { "workers" }, { 0 } };

static struct stint_error *add_words(const char *words, struct word_list *line)
{
	char *rest = arena_format(&descriptions, "%s", words ?: "");
	TRY_ALLOC(rest);
	for (char *word; (word = strsep(&rest, " "));)
		TRY_ALLOC(!*word || VECTOR_PUSH(line, word));
	return NULL;
}

static struct stint_error *record_first(const struct analysis_report *report, char **argv, char **command,
					struct analysis_flags *given, struct record_outcome *outcome)
{
	if (given->input.path)
		return error_cure(error_new(STINT_ERROR_USAGE, "both a recording and something to record are given"),
				  "Leave out -i, or the command and -p.");
	AUTO_VECTOR struct word_list line = { 0 };
	TRY(add_words("record", &line));
	TRY(add_words(report->record_flags, &line));
	TRY_ALLOC(VECTOR_PUSH(&line, NULL));
	const struct notes *notes = input_notes(&given->input);
	SCOPED(record_flags) flags = { .options.path = "perf.data",
				       .events.notes = notes,
				       .quiet = given->input.quiet };
	TRY(flags_parse(&record_syntax, line.items, &flags, NULL));
	flags.options.target.pids = given->pids;
	flags.options.target.descendants = given->pids;
	flags.options.command = command;
	flags.options.command_line = argv;
	flags.options.notes = notes;
	if (!*command)
		note(notes, NOTE_INFO, "recording until Ctrl-C, or until the process ends");
	TRY(record_as_flagged(&flags, outcome));
	given->input.path = record_outcome_path(outcome);
	return NULL;
}

static struct stint_error *print_report(const struct analysis *analysis, const struct analysis_report *report,
					const struct command_syntax *syntax, char **argv, struct analysis_flags *flags,
					struct record_outcome *outcome)
{
	char **operands;
	TRY(flags_parse(syntax, argv, flags, &operands));
	if (*operands && !report->record_flags)
		return error_cure(
			error_new(STINT_ERROR_USAGE, "%s does not take '%s' after its flags", syntax->name, *operands),
			"Put a command before its flags.");
	if (report->check)
		TRY(report->check(flags->state));
	if (*operands || flags->pids)
		TRY(record_first(report, argv, operands, flags, outcome));
	if (flags->dump)
		return dump_recording(&flags->input, &flags->output);
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	// A terminal is known as one only until the pager takes its place.
	bool colour = stdout_wants_colour(&flags->output);
	stdout_begin(&flags->output);
	SCOPED(table_writer) writer;
	table_writer_init(&writer, STDOUT_FILENO, flags->json, colour);
	writer.sink.quiet = flags->input.quiet;
	writer.sink.verbose = flags->input.verbosity;
	TRY(analysis_run(analysis, report, flags->state, stream, &flags->samples.filter, &writer.sink));
	return stream_note_missing(stream, MISSING_ANYTHING);
}

static struct stint_error *run_report(const struct analysis *analysis, const struct analysis_report *report,
				      const struct command_syntax *syntax, char **argv, int *status)
{
	SCOPED(record_outcome) outcome = { .reads_back = true };
	AUTO_FREE struct analysis_flags *flags = calloc(1, sizeof(*flags) + report->state_size);
	TRY_ALLOC(flags);
	struct stint_error *error = print_report(analysis, report, syntax, argv, flags, &outcome);
	if (report->release)
		report->release(flags->state);
	sample_flags_release(&flags->samples);
	TRY(stdout_end(error));
	*status = outcome.status;
	if (outcome.signal && !outcome.was_stopped)
		die_by_signal(outcome.signal);
	return NULL;
}

static const struct command_syntax *recorder_of(const struct analysis *analysis)
{
	return analysis->samples_memory ? &c2c_record_syntax : &record_syntax;
}

static struct stint_error *add_record_flags(const struct analysis *analysis, struct word_list *line)
{
	TRY(add_words(analysis->record_flags, line));
	for (const struct needed_event *event = analysis->events; event->name; event++)
		if (event->need != EVENT_UNRECORDED)
			TRY_ALLOC(VECTOR_PUSH(line, (char *)"-e") && VECTOR_PUSH(line, (char *)event->name));
	return NULL;
}

/// Turns LINE and COMMAND into those of the report that they stand for, if any.
static struct stint_error *follow_alias(const struct analysis *analysis, const struct command_syntax *syntax,
					struct word_list *line, const struct command_syntax **command)
{
	for (const struct analysis_report *const *at = analysis->reports, *report; (report = *at); at++) {
		if (!report->stands_for.report || strcmp(report->stands_for.report, *line->items) != 0)
			continue;
		for (char **word = line->items; *word && strcmp(*word, "--") != 0; word++) {
			if (strcmp(*word, report->stands_for.flag) != 0)
				continue;
			memmove(word, word + 1, (VECTOR_LAST(line) - word) * sizeof(*word));
			*line->items = (char *)report->name;
			return syntax_find_subcommand(syntax, report->name, command);
		}
	}
	return NULL;
}

/// Flags before the subcommand are taken as its own.
static struct stint_error *command_analysis(char **argv, int *status)
{
	size_t index = 0;
	while (index + 1 < ANALYSIS_COUNT && strcmp(analyses[index]->name, *argv) != 0)
		index++;
	const struct analysis *analysis = analyses[index];
	const struct command_syntax *syntax = &analysis_syntaxes[index], *command;
	const struct analysis_report *const *report = analysis->reports;
	if (!(*report)->name && (!argv[1] || *argv[1] == '-'))
		return run_report(analysis, *report, syntax, argv, status);
	struct analysis_flags leading = { 0 };
	char **rest;
	TRY(flags_parse(syntax, argv, &leading, &rest));
	TRY(syntax_find_abbreviated(syntax, *rest, &command));
	if (command == recorder_of(analysis) && leading.input.path)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s record reads no recording", analysis->name),
				  "Name its file with -o.");
	AUTO_VECTOR struct word_list line = { 0 };
	TRY_ALLOC(VECTOR_PUSH(&line, (char *)syntax_word(command)));
	for (char **word = argv + 1; word < rest; word++)
		TRY_ALLOC(!strcmp(*word, "--") || VECTOR_PUSH(&line, *word));
	if (command == &record_syntax)
		TRY(add_record_flags(analysis, &line));
	do
		TRY_ALLOC(VECTOR_PUSH(&line, *++rest));
	while (*rest);
	TRY(follow_alias(analysis, syntax, &line, &command));
	if (command->run)
		return command->run(line.items, status);
	while (!(*report)->name || strcmp((*report)->name, syntax_word(command)) != 0)
		report++;
	return run_report(analysis, *report, command, line.items, status);
}

static const struct flag_group *leading_groups_of(const struct analysis *analysis)
{
	const struct flag_group groups[] = {
		{ input_flag_table, FIELD(input) },
		{ .lender = &lender, .loans = analysis->shared_flags },
		{ analysis->refused_flags ?: no_flags },
		{ dump_flag_table },
		{ 0 },
	};
	return arena_copy(&descriptions, groups, sizeof(groups));
}

static const struct flag_group *groups_of(const struct analysis *analysis, const struct analysis_report *report)
{
	const struct flag_group groups[] = {
		{ report->flags ?: no_flags, FIELD(state) },
		{ report->record_flags ? recording_flag_table : no_flags },
		{ .lender = &lender, .loans = report->shared_flags },
		{ .lender = &lender, .loans = analysis->shared_flags },
		{ input_flag_table, FIELD(input) },
		{ analysis_flag_table },
		{ analysis->refused_flags ?: no_flags },
		{ dump_flag_table },
		{ .lender = &lender, .loans = usual_loans },
		{ output_flag_table, FIELD(output) },
		{ 0 },
	};
	return arena_copy(&descriptions, groups, sizeof(groups));
}

struct syntax_list {
	VECTOR_OF(const struct command_syntax *);
};

static struct stint_error *add_subcommand(struct syntax_list *list, const struct analysis *analysis,
					  struct command_syntax syntax)
{
	TRY_ALLOC(syntax.name = arena_format(&descriptions, "%s %s", analysis->name, syntax.name));
	const struct command_syntax *kept = arena_copy(&descriptions, &syntax, sizeof(syntax));
	TRY_ALLOC(kept && (syntax.groups || syntax.refusal) && VECTOR_PUSH(list, kept));
	return NULL;
}

static struct stint_error *describe(const struct analysis *analysis, struct command_syntax *syntax)
{
	const struct analysis_report *own = analysis->reports[0]->name ? NULL : analysis->reports[0];
	AUTO_VECTOR struct syntax_list list = { 0 };
	TRY_ALLOC(VECTOR_PUSH(&list, recorder_of(analysis)));
	for (const struct analysis_report *const *at = analysis->reports, *report; (report = *at); at++)
		if (report->name)
			TRY(add_subcommand(
				&list, analysis,
				(struct command_syntax){
					report->name, .summary = report->summary,
					.usage = report->record_flags ? "[FLAGS] [-- COMMAND...]" : "[FLAGS]",
					.operands = report->record_flags ? OPERANDS_PROGRAM : OPERANDS_NONE,
					.examples = report->examples, .groups = groups_of(analysis, report),
					.everyday = report->everyday, .details = report->details }));
	TRY_ALLOC(VECTOR_PUSH(&list, &script_syntax));
	for (const struct refused_report *refused = analysis->refused; refused && refused->name; refused++)
		TRY(add_subcommand(&list, analysis,
				   (struct command_syntax){ refused->name, .refusal = refused->refusal }));
	TRY_ALLOC(VECTOR_PUSH(&list, NULL));
	*syntax = (struct command_syntax){
		analysis->name,
		command_analysis,
		.summary = analysis->summary,
		.usage = own ? "[FLAGS] | COMMAND [ITS FLAGS]" : "[FLAGS] COMMAND [ITS FLAGS]",
		.examples = analysis->examples,
		.groups = own ? groups_of(analysis, own) : leading_groups_of(analysis),
		.operands = OPERANDS_SUBCOMMAND,
		.subcommands = arena_copy(&descriptions, list.items, list.count * sizeof(*list.items)),
		.everyday = own ? own->everyday : NULL,
		.details = analysis->details,
	};
	TRY_ALLOC(syntax->groups && syntax->subcommands);
	return NULL;
}

struct stint_error *describe_analyses(void)
{
	for (size_t i = 0; i < ANALYSIS_COUNT; i++)
		TRY(describe(analyses[i], &analysis_syntaxes[i]));
	return NULL;
}
