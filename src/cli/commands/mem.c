// `mem report` is `report --mem-mode` with a few flags of its own.
#include "cli/commands/mem.h"

#include "cli/commands.h"
#include "cli/flags/report_flags.h"
#include "render/script/access_lines.h"

struct mem_flags {
	struct report_flags report;
	struct memory_request types;
	bool physical_addresses, page_sizes, dumps;
};

static void mem_flags_release(struct mem_flags *flags)
{
	report_flags_release(&flags->report);
}

#define FIELD(name) offsetof(struct mem_flags, name)
static const struct flag mem_flag_table[] = {
	{ 't', "type", VALUE_REQUIRED, parse_access_types, FIELD(types), "Only these were recorded (both)",
	  "load|store" },
	{ 'p', "phys-data", VALUE_NONE, parse_switch, FIELD(physical_addresses), "With the data's physical address" },
	{ 0, "data-page-size", VALUE_NONE, parse_switch, FIELD(page_sizes), "With the size of the data's page" },
	{ 'D', "dump-raw-samples", VALUE_NONE, parse_switch, FIELD(dumps), "Print a line for each sample" },
	{ 'x', "field-separator", VALUE_REQUIRED, parse_text, FIELD(report.separator), "Put this between columns",
	  "TEXT" },
	{ 'T', "type-profile", .refusal = "Use -s symbol_daddr to see which variables were accessed." },
	{ 0 },
};

static struct stint_error *dump_accesses(struct mem_flags *flags)
{
	struct report_flags *report = &flags->report;
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&report->input, &report->samples, &stream));
	TRY(require_sample_fields(stream_recording(stream), PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_ADDR, "memory accesses",
				  "`stint mem record`"));
	stdout_begin(&report->output);
	const struct access_line_style style = { report->separator, flags->physical_addresses, flags->page_sizes };
	TRY(write_access_lines(stream, &report->samples.filter, &style, STDOUT_FILENO));
	return stream_note_missing(stream, MISSING_ANYTHING);
}

static const struct command_syntax mem_report_syntax;

static struct stint_error *command_mem_report(char **argv, int *status)
{
	SCOPED(mem_flags) flags = { 0 };
	struct report_flags *report = &flags.report;
	report_flags_begin(report);
	// The user's settings for `report` hold here too.
	TRY(flags_parse(&report_syntax, (char *[]){ "report", NULL }, report, NULL));
	TRY(flags_parse(&mem_report_syntax, argv, &flags, NULL));
	report->memory = report->show_samples = true;
	if (flags.dumps) {
		TRY(report_flags_check(report));
		return stdout_end(dump_accesses(&flags));
	}
	bool only_stores = flags.types.stores && !flags.types.loads;
	SCOPED(text) keys = { 0 };
	if (!report->sort && (only_stores || flags.physical_addresses || flags.page_sizes)) {
		text_format(&keys, "%s%s%s",
			    only_stores ? "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked"
					: "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked",
			    flags.physical_addresses ? ",phys_daddr" : "", flags.page_sizes ? ",data_page_size" : "");
		TRY_ALLOC(!keys.failed);
		report->sort = text_string(&keys);
	}
	return report_as_flagged(report);
}

static const struct command_syntax mem_report_syntax = {
	"mem report",
	command_mem_report,
	.summary = "Show which accesses cost most, and where their data was found",
	.usage = "[FLAGS]",
	.examples = "stint mem report -s mem                  # by level of cache\n"
		    "stint mem report -s symbol_daddr,sym     # by variable and function\n",
	.groups = (const struct flag_group[]){ { mem_flag_table },
					       { .offset = FIELD(report), &report_syntax, .lends_all = true },
					       { 0 } },
	.everyday = "-i --stdio -s -t -p -D -x --percent-limit",
	.text_details = text_column_topics,
};

/// Flags before the subcommand are taken as its own.
static struct stint_error *command_mem(char **argv, int *status)
{
	SCOPED(mem_flags) leading = { 0 };
	char **rest;
	TRY(flags_parse(&mem_syntax, argv, &leading, &rest));
	const struct command_syntax *command;
	TRY(syntax_find_abbreviated(&mem_syntax, *rest, &command));
	AUTO_VECTOR struct word_list line = { 0 };
	TRY_ALLOC(VECTOR_PUSH(&line, (char *)command->name));
	for (char **word = argv + 1; word < rest; word++)
		TRY_ALLOC(!strcmp(*word, "--") || VECTOR_PUSH(&line, *word));
	do
		TRY_ALLOC(VECTOR_PUSH(&line, *++rest));
	while (*rest);
	return command->run(line.items, status);
}

const struct command_syntax mem_syntax = {
	"mem",
	command_mem,
	.summary = "See which loads and stores are slow",
	.usage = "[FLAGS] record|report [ITS FLAGS]",
	.examples = "stint mem record -- ./program         # needs Intel's PEBS or AMD's IBS\n"
		    "stint mem report -s mem,symbol_daddr  # which data, from which cache\n",
	.groups = (const struct flag_group[]){ { mem_flag_table },
					       { input_flag_table, FIELD(report.input) },
					       { .offset = FIELD(report),
						 &report_syntax,
						 (const struct flag_loan[]){
							 { "cpu", 'C' }, { "hide-unresolved", 'U' }, { 0 } } },
					       { 0 } },
	.operands = OPERANDS_SUBCOMMAND,
	.subcommands = (const struct command_syntax *const[]){ &mem_record_syntax, &mem_report_syntax, NULL },
	.everyday = "record report -t -p -i",
};
