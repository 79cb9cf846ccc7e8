// stint's own flags, and the list of its commands.
#include "cli/commands.h"

#include "cli/commands/analyses.h"
#include "cli/commands/mem.h"
#include "cli/exit_status.h"
#include "cli/flags/settings.h"
#include "cli/help/help.h"
#include "cli/messages.h"
#include "cli/output.h"

#include <errno.h>

struct stint_flags {
	unsigned version_level;
	bool build_options, no_pager;
	enum choice pages;
	const char *cache;
};

/// perf's other variables are of its own workings.
static struct stint_error *parse_debug(const struct flag_use *use, void *field)
{
	enum {
		MOST_LEVELS = 10
	};
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	FOR_EACH(word, &words) {
		char *value = *word, *name = strsep(&value, "=");
		if (strcmp(name, "verbose") != 0)
			return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "'%s' is not supported", name),
					  "Give verbose=N.");
		unsigned levels = 1;
		if (value)
			TRY(parse_unsigned(&(struct flag_use){ .text = value }, &levels));
		flags_add_verbosity(MIN(levels, MOST_LEVELS));
	}
	return NULL;
}

static struct stint_error *parse_debug_file(const struct flag_use *use, void *field)
{
	return send_details_to(use->text);
}

#define FIELD(name) offsetof(struct stint_flags, name)
static const struct flag stint_flag_table[] = {
	{ 'v', "version", VALUE_NONE, parse_level, FIELD(version_level), "Print the version; -vv adds the features" },
	{ 0, "build-options", VALUE_NONE, parse_switch, FIELD(build_options), "The same as -vv" },
	{ 0, "no-pager", VALUE_NONE, parse_switch, FIELD(no_pager), "Print text straight to the terminal" },
	{ 'p', "paginate", VALUE_NONE, parse_choice, FIELD(pages), "Page long text on a terminal (on)" },
	{ 0, "buildid-dir", VALUE_REQUIRED, parse_text, FIELD(cache), "Keep binaries here (~/.debug)", "DIR" },
	{ 0, "debug", VALUE_REQUIRED, parse_debug, 0, "As if the command had -v so many times", "verbose=N" },
	{ 0, "debug-file", VALUE_REQUIRED, parse_debug_file, 0, "Append what -v says to this file", "FILE" },
	{ 0, "debugfs-dir", .refusal = "Mount tracefs at /sys/kernel/tracing." },
	{ 0, "exec-path", .refusal = "stint is one program, with no helpers or scripts." },
	{ 0, "html-path", .refusal = "Use `man stint`." },
	{ 0 },
};

/// Whether its output stands in for the recording, which a script may then remove. Those that print for a person or for
/// perf's clients succeed on what they can read, as perf does, and `repair` is how one accepts the damage.
static bool replaces_recording(const struct command_syntax *command)
{
	return command == &export_syntax || command == &data_syntax || command == &flame_syntax ||
	       command == &archive_syntax || command == &inject_syntax;
}

static struct stint_error *command_stint(char **argv, int *status)
{
	struct stint_flags flags = { 0 };
	char **words;
	TRY(describe_analyses());
	TRY(flags_parse(&stint_syntax, argv, &flags, &words));
	flags.build_options |= flags.version_level > 1;
	if (flags.version_level || flags.build_options) {
		if (*words)
			return error_cure(error_new(STINT_ERROR_USAGE, "--version does not take '%s'", *words),
					  "Put a command's flags after its name.");
		return version_syntax.run((char *[]){ "version", flags.build_options ? "--build-options" : NULL, NULL },
					  status);
	}
	if (!*words)
		return print_help(text_short_help, &stint_syntax);
	bool is_unpaged;
	TRY(settings_forgo_pager(*words, &is_unpaged));
	if (flags.no_pager || flags.pages == CHOICE_NO || (is_unpaged && flags.pages == CHOICE_UNSAID))
		forgo_pager();
	if (flags.cache && setenv("PERF_BUILDID_DIR", flags.cache, true))
		return error_system(errno, "cannot use %s", flags.cache);
	const struct command_syntax *command;
	TRY(syntax_find_subcommand(&stint_syntax, *words, &command));
	TRY(command->run(words, status));
	if (damage_notes() && replaces_recording(command))
		*status = EXIT_PARTIAL;
	return NULL;
}

static const struct command_syntax *const commands[] = {
	&profile_syntax,
	&calls_syntax,
	&record_syntax,
	&stat_syntax,
	&top_syntax,
	&report_syntax,
	&annotate_syntax,
	&flame_syntax,
	&diff_syntax,
	&script_syntax,
	&export_syntax,
	&trace_syntax,
	&mem_syntax,
	FOR_EACH_ANALYSIS(ANALYSIS_COMMAND) // Each ends with its comma.
		& list_syntax,
	&doctor_syntax,
	&archive_syntax,
	&buildid_cache_syntax,
	&buildid_list_syntax,
	&check_syntax,
	&config_syntax,
	&data_syntax,
	&evlist_syntax,
	&help_syntax,
	&inject_syntax,
	&kallsyms_syntax,
	&kvm_syntax,
	&probe_syntax,
	&repair_syntax,
	&version_syntax,
	REFUSED_COMMAND("bench", "To time a program of your own, use `stint stat -r 10`."),
	REFUSED_COMMAND("daemon", "Run `stint record --switch-output` as a service."),
	REFUSED_COMMAND("ftrace", "Use trace-cmd, or sample the kernel with `stint record -g`."),
	REFUSED_COMMAND("iostat", "Count the uncore PMU's events with `stint stat -a -e`."),
	REFUSED_COMMAND("kmem", "Use `stint record -g -e kmem:kmalloc` and `stint report`."),
	REFUSED_COMMAND("kwork", "Use `stint record -a -e 'irq:*,workqueue:*'` and `stint script`."),
	REFUSED_COMMAND("test", "`stint doctor` says what works on this machine."),
	REFUSED_COMMAND("timechart", "Use `stint flame`, which has a timeline, or `stint export --format firefox`."),
	NULL,
};

const struct command_syntax stint_syntax = {
	"",
	command_stint,
	.summary = "Profile programs on Linux, with perf's flags and files",
	.usage = "[FLAGS] COMMAND [ITS FLAGS]",
	.examples = "stint profile -- ./program      # why is it slow?\n"
		    "stint profile --heap ./program  # who allocates, and who leaks?\n"
		    "stint record -g -- ./program    # writes perf.data\n"
		    "stint report                    # where the time went\n",
	.groups = (const struct flag_group[]){ { stint_flag_table }, { 0 } },
	.operands = OPERANDS_SUBCOMMAND,
	.subcommands = commands,
	// help.c groups the commands by question.
	.everyday = "",
	.details = "stint takes the place of perf, and may be called by that name through a link. It writes and reads "
		   "the same perf.data, and prints the same text for the tools that parse it.\n"
		   "A recording that belongs neither to you nor to root is read only with `-f`.\n"
		   "The exit status is 2 for a mistake in the command line and 1 for any other failure. A command that "
		   "runs a program passes on that program's status. `export`, `data convert`, `flame`, `archive` and "
		   "`inject` write what they can of a damaged recording, and exit with 4.\n"
		   "`PERF_BUILDID_DIR` names the cache of binaries, `PERF_CONFIG` the file of settings, `PERF_PAGER` "
		   "or `PAGER` the pager, and `DEBUGINFOD_URLS` the servers of debug files. `NO_COLOR` turns colour "
		   "off.\n",
};
