#include "cli/commands/analyses.h"

#include "analysis/run.h"
#include "base/descriptor_path.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/commands/dump.h"
#include "cli/commands/mem.h"
#include "cli/commands/record.h"
#include "cli/flags/event_flags.h"
#include "cli/flags/input_flags.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/result_file.h"
#include "cli/signals.h"
#include "render/table/table_writer.h"
#include "rewrite/distinct.h"

#include <inttypes.h>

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
	bool json, dump, is_live, all_cpus;
	const char *pids, *cgroups, *result;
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
static const struct flag live_flag_table[] = {
	{ 'b', "use-bpf", VALUE_NONE, parse_switch, FIELD(is_live),
	  "Watch a command, -p or the machine now, with no file" },
	{ 'a', "all-cpus", VALUE_NONE, parse_switch, FIELD(all_cpus), "Watch the whole machine now" },
	{ 'G', "cgroup-filter", VALUE_REQUIRED, parse_text, FIELD(cgroups), "Watch this cgroup now", "NAME" },
	{ 0 },
};
static const struct flag result_flag_table[] = {
	{ 0, "output", VALUE_REQUIRED, parse_text, FIELD(result), "Write this file", "FILE" },
	{ 0 },
};
static const struct flag no_flags[] = { { 0 } };
static const struct command_syntax lender = { .groups = (const struct flag_group[]){
						      { sample_flag_table, FIELD(samples) }, { 0 } } };
static const struct flag_loan usual_loans[] = { { "workers" }, { 0 } };

static bool takes_command(const struct analysis_report *report)
{
	return report->record_flags || report->is_also_live;
}

static struct stint_error *add_words(const char *words, struct word_list *line)
{
	char *rest = arena_format(&descriptions, "%s", words ?: "");
	TRY_ALLOC(rest);
	for (char *word; (word = strsep(&rest, " "));)
		TRY_ALLOC(!*word || VECTOR_PUSH(line, word));
	return NULL;
}

static struct stint_error *add_record_flags(const struct analysis *analysis, struct word_list *line)
{
	TRY(add_words(analysis->record_flags, line));
	for (const struct needed_event *event = analysis->events; event->name; event++)
		if (event->need != EVENT_UNRECORDED)
			TRY_ALLOC(VECTOR_PUSH(line, (char *)"-e") && VECTOR_PUSH(line, (char *)event->name));
	return NULL;
}

/// LINE has `record` and its flags, and gets its end.
static struct stint_error *record_first(struct word_list *line, char **argv, char **command,
					struct analysis_flags *given, struct record_outcome *outcome)
{
	if (given->input.path)
		return error_cure(error_new(STINT_ERROR_USAGE, "both a recording and something to record are given"),
				  "Leave out -i, or what asks for a new one.");
	TRY_ALLOC(VECTOR_PUSH(line, NULL));
	const struct notes *notes = input_notes(&given->input);
	SCOPED(record_flags) flags = { .options.path = "perf.data",
				       .events.notes = notes,
				       .quiet = given->input.quiet };
	if (given->is_live)
		provide_tracefs(&flags.events);
	TRY(flags_parse(&record_syntax, line->items, &flags, NULL));
	if (given->pids) {
		flags.options.target.pids = given->pids;
		flags.options.target.descendants = true;
	}
	flags.options.command = command;
	flags.options.command_line = argv;
	flags.options.notes = notes;
	if (!*command)
		note(notes, NOTE_INFO, "recording until Ctrl-C%s",
		     given->all_cpus ? "" : ", or until the process ends");
	TRY(record_as_flagged(&flags, outcome));
	given->input.path = record_outcome_path(outcome);
	return NULL;
}

static struct stint_error *add_valued(struct word_list *line, const char *flag, const char *value)
{
	TRY_ALLOC(value && VECTOR_PUSH(line, (char *)flag) && VECTOR_PUSH(line, (char *)value));
	return NULL;
}

static struct stint_error *add_tasks(struct word_list *line, const char *flag, const struct ranges *tasks)
{
	const char *list = "";
	FOR_EACH(task, tasks) {
		if (task->first != task->last)
			return error_new(STINT_ERROR_USAGE, "a range of tasks cannot be watched");
		TRY_ALLOC(list = arena_format(&descriptions, "%s%s%" PRIu64, list, *list ? "," : "", task->first));
	}
	return tasks->count ? add_valued(line, flag, list) : NULL;
}

/// What is watched goes to a file without a name, which lasts as long as FD.
static struct stint_error *plan_watch(const struct analysis *analysis, struct analysis_flags *flags, bool has_command,
				      struct word_list *line, int *fd)
{
	const struct filter *filter = &flags->samples.filter;
	flags->is_live = true;
	TRY(file_open_temporary("the recording", fd));
	TRY(add_words("-q -N", line));
	TRY(add_record_flags(analysis, line));
	TRY(add_valued(line, "-o", arena_format(&descriptions, "%s", descriptor_path(*fd).text)));
	flags->all_cpus |=
		flags->cgroups || filter->cpus.count || !(has_command || filter->pids.count || filter->tids.count);
	if (flags->cgroups)
		TRY(add_valued(line, "-G", flags->cgroups));
	if (flags->all_cpus)
		return add_words("-a", line);
	return filter->tids.count ? add_tasks(line, "-t", &filter->tids) : add_tasks(line, "-p", &filter->pids);
}

static struct stint_error *write_tables(const struct analysis *analysis, const struct analysis_report *report,
					struct analysis_flags *flags, struct stream *stream, int fd, bool colour)
{
	SCOPED(table_writer) writer;
	table_writer_init(&writer, fd, flags->json, colour);
	writer.sink.quiet = flags->input.quiet;
	writer.sink.verbose = flags->input.verbosity;
	return analysis_run(analysis, report, flags->state, stream, &flags->samples.filter, &writer.sink);
}

static struct stint_error *print_report(const struct analysis *analysis, const struct analysis_report *report,
					const struct command_syntax *syntax, char **argv, struct analysis_flags *flags,
					struct record_outcome *outcome)
{
	char **operands;
	TRY(flags_parse(syntax, argv, flags, &operands));
	if (*operands && !takes_command(report))
		return error_cure(
			error_new(STINT_ERROR_USAGE, "%s does not take '%s' after its flags", syntax->name, *operands),
			"Put a command before its flags.");
	if (report->check)
		TRY(report->check(flags->state));
	AUTO_CLOSE int watched = -1;
	if (*operands || flags->pids || flags->is_live || flags->all_cpus || flags->cgroups) {
		AUTO_VECTOR struct word_list line = { 0 };
		TRY(add_words("record", &line));
		TRY(report->is_also_live ? plan_watch(analysis, flags, *operands, &line, &watched)
					 : add_words(report->record_flags, &line));
		TRY(record_first(&line, argv, operands, flags, outcome));
	}
	if (flags->dump)
		return dump_recording(&flags->input, &flags->output);
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags->input, &flags->samples, &stream));
	if (flags->result) {
		const char *source = input_path(&flags->input);
		TRY(require_distinct(source, flags->result));
		SCOPED(destination) result = NO_DESTINATION;
		TRY(result_begin((struct output_request){ flags->result, .sources = { source },
							  .notes = input_notes(&flags->input) },
				 &result));
		TRY(result_end(&result, write_tables(analysis, report, flags, stream, result.file.fd, false)));
	} else {
		// A terminal is known as one only until the pager takes its place.
		bool colour = stdout_wants_colour(&flags->output);
		stdout_begin(&flags->output);
		TRY(write_tables(analysis, report, flags, stream, STDOUT_FILENO, colour));
	}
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
		{ result_flag_table },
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
		{ report->is_also_live ? live_flag_table : no_flags },
		{ .lender = &lender, .loans = report->shared_flags },
		{ .lender = &lender, .loans = analysis->shared_flags },
		{ input_flag_table, FIELD(input) },
		{ analysis_flag_table },
		{ result_flag_table },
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
					.usage = takes_command(report) ? "[FLAGS] [-- COMMAND...]" : "[FLAGS]",
					.operands = takes_command(report) ? OPERANDS_PROGRAM : OPERANDS_NONE,
					.examples = report->examples, .groups = groups_of(analysis, report),
					.everyday = report->everyday, .details = report->details }));
	TRY_ALLOC(VECTOR_PUSH(&list, &script_syntax));
	const char *everyday = "-i -v";
	FOR_EACH(command, &list)
		TRY_ALLOC(everyday = arena_format(&descriptions, "%s %s", everyday, syntax_word(*command)));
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
		.everyday = own ? own->everyday : everyday,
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
