#include "base/spelling.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/messages.h"

#include <fcntl.h>

enum {
	EXIT_USAGE = 2
};

static command_function command_help, command_version;

static const struct command {
	const char *name;
	command_function *run;
	/// NULL hides the command.
	const char *summary;
} commands[] = {
	{ "profile", command_profile, "Say why a command is slow, running or waiting" },
	{ "record", command_record, "Sample a command, a process or the machine into perf.data" },
	{ "stat", command_stat, "Count events in a command, a process or the machine" },
	{ "list", command_list, "List the events that this machine has" },
	{ "buildid-cache", command_buildid_cache, "Keep binaries, so that old recordings keep their names" },
	{ "doctor", command_doctor, "Say what can be measured here, and what is in the way" },
	{ "report", command_report, "Show where the time went" },
	{ "top", command_top, "Show where the time is going, as it goes" },
	{ "annotate", command_annotate, "Show the source and instructions of a function, with their shares" },
	{ "diff", command_diff, "Compare recordings" },
	{ "script", command_script, "Print each sample" },
	{ "flame", command_flame, "Draw a flame graph, as a page or a picture" },
	{ "export", command_export, "Write a profile for other tools" },
	{ "data", command_data, "Convert a recording to JSON, as perf does" },
	{ "evlist", command_evlist, "List a recording's events" },
	{ "buildid-list", command_buildid_list, "List a recording's binaries" },
	{ "repair", command_repair, "Rewrite a damaged or foreign recording so that perf opens it" },
	{ "archive", command_archive, "Pack a recording with its binaries, for another machine" },
	{ "inject", command_inject, "Add guests' records, build ids or call chains to a recording" },
	{ "kvm", command_kvm, "Record and report on virtual machines" },
	{ "version", command_version, "Print the version" },
	{ "--version", command_version },
	{ "-v", command_version },
	{ "help", command_help },
	{ "--help", command_help },
	{ "-h", command_help },
};

static struct stint_error *run_command(char **argv, int *status)
{
	struct spelling near = { .typed = argv[0] };
	for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++) {
		if (!strcmp(command->name, argv[0]))
			return command->run(argv, status);
		spelling_offer(&near, command->name);
	}
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "there is no command '%s'", argv[0]);
	return near.nearest ? error_cure(error, "Did you mean %s?", near.nearest)
			    : error_cure(error, "See `stint --help`.");
}

static struct stint_error *command_help(char **argv, int *status)
{
	if (argv[1] && argv[1][0] != '-')
		return run_command((char *[]){ argv[1], "--help", NULL }, status);
	SCOPED(text) help = { 0 };
	text_put(&help, "usage: stint COMMAND [FLAGS]\n\n"
			"  stint profile -- ./program      # why is it slow?\n"
			"  stint record -g -- ./program    # writes perf.data\n"
			"  stint report                    # where the time went\n\n");
	for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++)
		if (command->summary)
			text_format(&help, "  %-14s %s\n", command->name, command->summary);
	text_put(&help, "\n`stint COMMAND --help` lists a command's flags.\n");
	return text_flush(&help, STDOUT_FILENO);
}

static struct stint_error *command_version(char **argv, int *status)
{
	if (argv[1])
		return error_new(STINT_ERROR_USAGE, "version does not take '%s'", argv[1]);
	SCOPED(text) line = { 0 };
	text_put(&line, "stint version " STINT_VERSION "\n");
	return text_flush(&line, STDOUT_FILENO);
}

/// A file that took the number of a closed standard stream would get our messages. What stands in for the stream can be
/// neither read nor written, and a command that we run does not inherit it.
static void occupy_standard_descriptors(void)
{
	int fd;
	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	auto_close(&fd);
}

int main(int argc, char **argv)
{
	occupy_standard_descriptors();
	int status = EXIT_SUCCESS;
	struct stint_error *error = run_command(argc > 1 ? argv + 1 : (char *[]){ "help", NULL }, &status);
	if (!error)
		return status;
	status = stint_error_code(error) == STINT_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
	print_error(error);
	return status;
}
