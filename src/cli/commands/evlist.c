#include "render/evlist.h"
#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "cli/output.h"

struct evlist_flags {
	struct input_flags input;
	struct evlist_style style;
};

#define FIELD(name) offsetof(struct evlist_flags, name)
static const struct flag evlist_flag_table[] = {
	{ 'F', "freq", VALUE_NONE, parse_switch, FIELD(style.frequency), "Show each event's frequency or period" },
	{ 'g', "group", VALUE_NONE, parse_switch, FIELD(style.groups), "Show each group on one line" },
	{ 0, "trace-fields", VALUE_NONE, parse_switch, FIELD(style.trace_fields), "Show each tracepoint's fields" },
	{ 0 },
};

static struct stint_error *command_evlist(char **argv, int *status)
{
	struct evlist_flags flags = { 0 };
	TRY(flags_parse(&evlist_syntax, argv, &flags, NULL));
	flags.style.attrs = flags.input.verbosity;
	if (flags.style.groups && (flags.style.attrs || flags.style.frequency || flags.style.trace_fields))
		return error_new(STINT_ERROR_USAGE, "--group cannot be used with -v, -F or --trace-fields");
	OWNED(reader) reader = NULL;
	TRY(input_open_reader(&flags.input, &reader));
	SCOPED(text) out = { 0 };
	text_evlist(&out, reader_recording(reader), flags.style);
	return print_text(&out);
}

const struct command_syntax evlist_syntax = {
	"evlist",
	command_evlist,
	.summary = "List a recording's events",
	.usage = "[FLAGS]",
	.examples = "stint evlist       # the events' names\n"
		    "stint evlist -v    # and their attrs\n",
	.groups = (const struct flag_group[]){ { input_flag_table, FIELD(input) }, { evlist_flag_table }, { 0 } },
};
