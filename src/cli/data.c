#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/result_file.h"
#include "render/perf_json.h"

#include <sys/stat.h>

struct convert_flags {
	struct input_flags input;
	struct sample_flags samples;
	const char *output;
	bool force;
};

static void convert_flags_release(struct convert_flags *flags)
{
	sample_flags_release(&flags->samples);
}

#define FIELD(name) offsetof(struct convert_flags, name)
static const struct flag convert_flag_table[] = {
	{ 0, "to-json", VALUE_REQUIRED, parse_text, FIELD(output), "Write this file, or - for standard output",
	  "FILE" },
	{ 'f', "force", VALUE_NONE, parse_switch, FIELD(force), "Replace it if it exists" },
	{ 0, "to-ctf", .refusal = "Use --to-json, or `stint export --format perfetto` for a trace viewer." },
	{ 0, "all", .refusal = "JSON has only samples. Use `stint report -D` for every record." },
	{ 0, "tod", .refusal = "Record with -k mono, and the JSON's headers relate its times to the time of day." },
	{ 0 },
};

static const struct command_syntax syntax = {
	"data convert",
	"usage: stint data convert --to-json FILE [FLAGS]\n",
	(const struct flag_group[]){ { convert_flag_table },
				     { input_flag_table, FIELD(input) },
				     { sample_flag_table, FIELD(samples) },
				     { 0 } },
};

struct stint_error *command_data(char **argv, int *status)
{
	bool converts = argv[1] && !strcmp(argv[1], "convert");
	if (!converts && !(argv[1] && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))))
		return error_cure(error_new(STINT_ERROR_USAGE, "data has only the command convert"),
				  "Use `stint data convert --to-json FILE`.");
	SCOPED(convert_flags) flags = { 0 };
	TRY(flags_parse(&syntax, argv + converts, &flags, NULL));
	if (!flags.output)
		return error_cure(error_new(STINT_ERROR_USAGE, "no output is named"), "Give --to-json FILE.");
	if (flags.samples.header || flags.samples.header_only || flags.samples.topology)
		return error_new(STINT_ERROR_USAGE,
				 "the JSON always begins with the header, and has only that form of it");
	TRY(result_spares_input(flags.output, input_path(&flags.input)));
	struct stat existing;
	if (!flags.force && strcmp(flags.output, "-") != 0 && !stat(flags.output, &existing) &&
	    S_ISREG(existing.st_mode))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s exists", flags.output), "Give -f to replace it.");
	OWNED(stream) stream = NULL;
	TRY(input_open_stream(&flags.input, &flags.samples, &stream));
	SCOPED(whole_file) file = NO_WHOLE_FILE;
	TRY(result_open(flags.output, &file));
	struct perf_json_options options = { &flags.samples.filter, input_most_frames(&flags.samples) };
	SCOPED(shortfall) shortfall = { 0 };
	TRY(result_finish(flags.output, &file, write_perf_json(stream, &options, file.fd, &shortfall)));
	census_note_losses(stream_census(stream), stream_recording(stream)->notes);
	return shortfall_note(&shortfall, stream_recording(stream)->notes);
}
