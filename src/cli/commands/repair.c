#include "rewrite/repair.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"

#include <inttypes.h>

struct repair_flags {
	struct input_flags input;
	const char *output;
};

static const struct flag repair_flag_table[] = {
	{ 'o', "output", VALUE_REQUIRED, parse_text, offsetof(struct repair_flags, output), "Write this file", "FILE" },
	{ 0 },
};

static struct stint_error *command_repair(char **argv, int *status)
{
	struct repair_flags flags = { 0 };
	TRY(flags_parse(&repair_syntax, argv, &flags, NULL));
	if (!flags.output)
		return error_cure(error_new(STINT_ERROR_USAGE, "repair never changes its input"),
				  "Name a new file with -o.");
	TRY(check_owner(input_path(&flags.input), flags.input.force));
	const struct notes *notes = input_notes(&flags.input);
	struct repair_result result;
	TRY(repair(input_path(&flags.input), flags.input.force, flags.output, notes, &result));
	if (result.dropped)
		note(notes, NOTE_WARNING, "left out %" PRIu64 " record%s of types that perf stops at", result.dropped,
		     plural(result.dropped));
	note(notes, NOTE_INFO, "wrote %s: %" PRIu64 " record%s, with %" PRIu64 " sample%s", flags.output,
	     result.records, plural(result.records), result.samples, plural(result.samples));
	return NULL;
}

const struct command_syntax repair_syntax = {
	"repair",
	command_repair,
	.summary = "Rewrite a damaged or foreign recording so that perf opens it",
	.usage = "[-i IN] -o OUT",
	.examples = "stint repair -i killed.data -o whole.data    # a file that stock perf opens\n",
	.groups = (const struct flag_group[]){ { input_flag_table, offsetof(struct repair_flags, input) },
					       { repair_flag_table },
					       { 0 } },
};
