#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "cli/result_file.h"
#include "render/export/perf_json.h"
#include "rewrite/distinct.h"

#include <sys/stat.h>

struct convert_flags {
	struct input_flags input;
	struct sample_flags samples;
	const char *output;
};

static void convert_flags_release(struct convert_flags *flags)
{
	sample_flags_release(&flags->samples);
}

#define FIELD(name) offsetof(struct convert_flags, name)
static const struct flag convert_flag_table[] = {
	{ 0, "to-json", VALUE_REQUIRED, parse_text, FIELD(output), "Write this file, or - for standard output",
	  "FILE" },
	{ 'f', "force", VALUE_NONE, parse_switch, FIELD(input.force),
	  "Replace it if it exists, and read a recording that another user owns" },
	{ 0, "to-ctf", .refusal = "Use --to-json, or `stint export --format perfetto` for a trace viewer." },
	{ 0, "all", .refusal = "JSON has only samples. Use `stint report -D` for every record." },
	{ 0, "tod", .refusal = "Record with -k mono, and the JSON's headers relate its times to the time of day." },
	{ 0 },
};

/// As in perf, they may also come before the word convert.
static const struct flag_group convert_groups[] = {
	{ convert_flag_table },
	{ input_flag_table, FIELD(input) },
	{ sample_flag_table, FIELD(samples) },
	{ 0 },
};

static struct stint_error *command_data(char **argv, int *status)
{
	SCOPED(convert_flags) flags = { 0 };
	char **words;
	const struct command_syntax *command;
	TRY(flags_parse(&data_syntax, argv, &flags, &words));
	TRY(syntax_find_subcommand(&data_syntax, *words, &command));
	TRY(flags_parse(command, words, &flags, NULL));
	if (!flags.output)
		return error_cure(error_new(STINT_ERROR_USAGE, "no output is named"), "Give --to-json FILE.");
	if (input_asks_for_header(&flags.samples))
		return error_new(STINT_ERROR_USAGE,
				 "the JSON always begins with the header, and has only that form of it");
	if (flags.samples.view && flags.samples.view->needs_waits)
		return error_cure(error_new(STINT_ERROR_USAGE, "perf's JSON has no weights for its samples, so it "
							       "cannot show how long the waits were"),
				  "Use `stint export --format jsonl`, or --view cpu.");
	TRY(require_distinct(input_path(&flags.input), flags.output));
	struct stat existing;
	if (!flags.input.force && strcmp(flags.output, "-") != 0 && !stat(flags.output, &existing) &&
	    S_ISREG(existing.st_mode))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s exists", flags.output), "Give -f to replace it.");
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags.input, &flags.samples, &stream));
	SCOPED(destination) result = NO_DESTINATION;
	TRY(result_begin((struct output_request){ flags.output, .sources = { input_path(&flags.input) },
						  .notes = input_notes(&flags.input) },
			 &result));
	struct perf_json_options options = { &flags.samples.filter, input_most_frames(&flags.samples) };
	TRY(result_end(&result, write_perf_json(stream, &options, result.file.fd)));
	return stream_note_missing(stream, MISSING_ANYTHING);
}

#define EXAMPLES "stint data convert --to-json perf.json   # the header and every sample\n"
#define EVERYDAY "--to-json -f -i --time -c --pid"

static const struct command_syntax convert_syntax = {
	"data convert",
	.summary = "Write a recording as JSON, in perf's layout",
	.usage = "--to-json FILE [FLAGS]",
	.examples = EXAMPLES,
	.groups = convert_groups,
	.everyday = EVERYDAY,
};

const struct command_syntax data_syntax = {
	"data",
	command_data,
	.summary = "Convert a recording to JSON, as perf does",
	.usage = "convert --to-json FILE [FLAGS]",
	.examples = EXAMPLES,
	.groups = convert_groups,
	.operands = OPERANDS_SUBCOMMAND,
	.subcommands = (const struct command_syntax *const[]){ &convert_syntax, NULL },
	.everyday = "convert " EVERYDAY,
};
