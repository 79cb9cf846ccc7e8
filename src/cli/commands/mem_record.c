#include "cli/commands.h"
#include "cli/commands/mem.h"
#include "cli/commands/record.h"
#include "cli/flags/event_flags.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "kernel/open_errors.h"

struct mem_record_flags {
	struct record_flags record;
	struct memory_request request;
	bool lists;
};

static void mem_record_flags_release(struct mem_record_flags *flags)
{
	record_flags_release(&flags->record);
}

struct stint_error *parse_access_types(const struct flag_use *use, void *field)
{
	struct memory_request *request = field;
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	FOR_EACH(word, &words) {
		int index = index_of_word(*word, (const char *const[]){ "load", "store" }, 2);
		if (index < 0)
			return error_new(STINT_ERROR_USAGE, "'%s' is neither load nor store", *word);
		*(index ? &request->stores : &request->loads) = true;
	}
	return NULL;
}

static struct stint_error *parse_memory_event(const struct flag_use *use, void *field)
{
	struct mem_record_flags *flags = field;
	if (!strcmp(use->text, "list")) {
		flags->lists = true;
		return NULL;
	}
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	FOR_EACH(word, &words)
		if (!memory_events_named(*word, &flags->request))
			return parse_events(use, &flags->record.events);
	return NULL;
}

static struct stint_error *run_record(const struct command_syntax *syntax, char **argv, struct record_outcome *outcome)
{
	SCOPED(mem_record_flags)
	flags = { .record = { .options = { .path = "perf.data", .sampling = { .addresses = true, .weights = true } },
			      .events.notes = printed_notes(false, false) } };
	struct record_options *options = &flags.record.options;
	struct sampling_options *sampling = &options->sampling;
	char **command;
	// The user's settings for `record` hold here too.
	TRY(flags_parse(&record_syntax, (char *[]){ "record", NULL }, &flags.record, NULL));
	TRY(flags_parse(syntax, argv, &flags, &command));
	// As in perf, record's flags may follow a --, and there have its own letters.
	if (*command && **command == '-')
		TRY(flags_parse(&record_syntax, command - 1, &flags.record, &command));
	if (flags.lists) {
		SCOPED(text) out = { 0 };
		TRY(text_memory_events(&out, &flags.record.events, flags.record.verbosity));
		return print_text(&out);
	}
	TRY(record_flags_configure(&flags.record));
	options->command = command;
	options->command_line = argv;
	options->notes = flags.request.notes = printed_notes(flags.record.quiet, flags.record.verbosity);
	options->show_opens = flags.record.verbosity > 1;
	bool is_privileged = may_measure_kernel();
	if (syntax == &c2c_record_syntax) {
		sampling->cpus = true;
		sampling->physical_addresses |= is_privileged;
	}
	flags.request.is_one_side = sampling->only_user || sampling->only_kernel || !is_privileged;
	if (!flags.request.loads && !flags.request.stores && !flags.record.events.count)
		flags.request.loads = flags.request.stores = true;
	if (flags.request.least_latency && !flags.request.loads)
		note(options->notes, NOTE_WARNING,
		     "--ldlat changes nothing here: it is only for -t load and ldlat-loads");
	if (flags.request.loads || flags.request.stores)
		TRY(memory_events_add(&flags.record.events, &flags.request));
	return flags.record.dry_run ? NULL : record_as_flagged(&flags.record, outcome);
}

static struct stint_error *record_accesses(const struct command_syntax *syntax, char **argv, int *status)
{
	struct record_outcome outcome = { 0 };
	TRY(run_record(syntax, argv, &outcome));
	*status = outcome.status;
	if (outcome.signal)
		die_by_signal(outcome.signal);
	return NULL;
}

static struct stint_error *command_mem_record(char **argv, int *status)
{
	return record_accesses(&mem_record_syntax, argv, status);
}

static struct stint_error *command_c2c_record(char **argv, int *status)
{
	return record_accesses(&c2c_record_syntax, argv, status);
}

#define FIELD(name) offsetof(struct mem_record_flags, name)
#define EVENT_FLAG                                                                                                   \
	{                                                                                                            \
		'e', "event", VALUE_REQUIRED, parse_memory_event, 0, "One that `-e list` names, or any of record's", \
			"EVENT"                                                                                      \
	}
#define LATENCY_FLAG(letter)                                                                   \
	{                                                                                      \
		letter, "ldlat", VALUE_REQUIRED, parse_unsigned, FIELD(request.least_latency), \
			"Only loads that take so long (30 on Intel)", "CYCLES"                 \
	}

static const struct flag mem_record_flag_table[] = {
	EVENT_FLAG,
	{ 't', "type", VALUE_REQUIRED, parse_access_types, FIELD(request), "Sample only these (both)", "load|store" },
	LATENCY_FLAG(0),
	{ 'f', "force", VALUE_NONE, parse_nothing, 0, "Changes nothing here" },
	{ 0 },
};

static const struct flag c2c_record_flag_table[] = { EVENT_FLAG, LATENCY_FLAG('l'), { 0 } };

#define DETAILS "It takes the flags of `stint record`. After a `--`, they have the letters that they have there.\n"

const struct command_syntax mem_record_syntax = {
	"mem record",
	command_mem_record,
	.summary = "Sample loads and stores, with their data and their cost",
	.usage = "[FLAGS] [--] [COMMAND...]",
	.examples = "stint mem record -- ./program\n"
		    "stint mem record -t load --ldlat 100 --pid 1234   # its slow loads\n",
	.groups =
		(const struct flag_group[]){
			{ mem_record_flag_table },
			{ .offset = FIELD(record),
			  &record_syntax,
			  (const struct flag_loan[]){
				  { "phys-data", 'p' }, { "all-kernel", 'K' }, { "all-user", 'U' }, { 0 } } },
			{ .offset = FIELD(record), &record_syntax, .lends_all = true },
			{ 0 } },
	.operands = OPERANDS_PROGRAM,
	.everyday = "-t --ldlat -e -U -p --pid -a -g -F -o",
	.details = DETAILS,
};

const struct command_syntax c2c_record_syntax = {
	"c2c record",
	command_c2c_record,
	.summary = "Sample loads and stores, with the CPU and the cache that they used",
	.usage = "[FLAGS] [--] [COMMAND...]",
	.examples = "stint c2c record -- ./program\n"
		    "stint c2c record -g -a -- sleep 10   # the whole machine, with callers\n",
	.groups = (const struct flag_group[]){ { c2c_record_flag_table },
					       { .offset = FIELD(record),
						 &record_syntax,
						 (const struct flag_loan[]){
							 { "all-kernel", 'k' }, { "all-user", 'u' }, { 0 } } },
					       { .offset = FIELD(record), &record_syntax, .lends_all = true },
					       { 0 } },
	.operands = OPERANDS_PROGRAM,
	.everyday = "-l -e -u -k -p -a -g -F -o",
	.details = DETAILS,
};
