// `kvm` is another command with a few flags put before its own.
#include "cli/commands.h"
#include "cli/flags/input_flags.h"
#include "cli/flags/refusals.h"
#include "cli/messages.h"

struct kvm_flags {
	bool host, guest;
	const char *input, *output;
	unsigned verbosity;
	struct guest_files files;
};

#define FIELD(name) offsetof(struct kvm_flags, name)
static const struct flag kvm_flag_table[] = {
	{ 0, "host", VALUE_NONE, parse_switch, FIELD(host), "Take in the host" },
	{ 0, "guest", VALUE_NONE, parse_switch, FIELD(guest), "Take in the guests (on)" },
	{ 'i', "input", VALUE_REQUIRED, parse_text, FIELD(input), "Read this recording", "FILE" },
	{ 'o', "output", VALUE_REQUIRED, parse_text, FIELD(output), "Record into this file", "FILE" },
	{ 'v', "verbose", VALUE_NONE, parse_level, FIELD(verbosity), "Say more" },
	GUEST_FLAGS(FIELD(files)),
	{ 0, "guest-code", .refusal = NO_GUEST_CODE },
	{ 0 },
};

struct command_line {
	VECTOR_OF(const char *);
	bool failed;
};

static void add_word(struct command_line *line, const char *word)
{
	line->failed |= !VECTOR_PUSH(line, word);
}

static void add_flag(struct command_line *line, const char *flag, const char *value)
{
	if (!value)
		return;
	add_word(line, flag);
	add_word(line, value);
}

static const char *usual_path(const struct kvm_flags *flags)
{
	return !flags->host ? "perf.data.guest" : flags->guest ? "perf.data.kvm" : "perf.data.host";
}

static struct stint_error *prepare_record(const struct kvm_flags *flags, struct command_line *line)
{
	if (flags->input)
		return error_cure(error_new(STINT_ERROR_USAGE, "kvm record reads no recording"),
				  "Name its file with -o.");
	const struct guest_files *files = &flags->files;
	if (files->mount || files->kallsyms || files->modules || files->vmlinux)
		note(printed_notes(false, 0), NOTE_INFO,
		     "a guest's files are used when reading: give them to `stint kvm report`");
	add_flag(line, "-o", flags->output ? flags->output : usual_path(flags));
	// So that a guest's own recording can be merged in.
	add_word(line, "--sample-identifier");
	if (flags->host != flags->guest)
		add_word(line, flags->host ? "--only-host" : "--only-guests");
	return NULL;
}

static struct stint_error *prepare_reading(const struct kvm_flags *flags, struct command_line *line)
{
	if (flags->output)
		return error_cure(error_new(STINT_ERROR_USAGE, "-o is only for kvm record"), "Redirect the output.");
	add_flag(line, "-i", flags->input ? flags->input : usual_path(flags));
	return NULL;
}

static struct stint_error *prepare_report(const struct kvm_flags *flags, struct command_line *line)
{
	add_flag(line, "--guestmount", flags->files.mount);
	add_flag(line, "--guestkallsyms", flags->files.kallsyms);
	add_flag(line, "--guestmodules", flags->files.modules);
	add_flag(line, "--guestvmlinux", flags->files.vmlinux);
	if (flags->host != flags->guest)
		add_word(line, flags->host ? "--only-host" : "--only-guests");
	return prepare_reading(flags, line);
}

static struct stint_error *command_kvm(char **argv, int *status)
{
	struct kvm_flags flags = { .guest = true };
	char **rest;
	TRY(flags_parse(&kvm_syntax, argv, &flags, &rest));
	const struct command_syntax *command;
	TRY(syntax_find_abbreviated(&kvm_syntax, *rest, &command));
	if (!flags.host && !flags.guest)
		return error_cure(error_new(STINT_ERROR_USAGE, "--no-guest leaves nothing"), "Add --host.");
	AUTO_VECTOR struct command_line line = { 0 };
	add_word(&line, command->name);
	for (unsigned i = 0; i < flags.verbosity; i++)
		add_word(&line, "-v");
	TRY(command == &record_syntax	? prepare_record(&flags, &line)
	    : command == &report_syntax ? prepare_report(&flags, &line)
					: prepare_reading(&flags, &line));
	do
		add_word(&line, *++rest);
	while (*rest);
	TRY_ALLOC(!line.failed);
	return command->run((char **)line.items, status);
}

static const struct command_syntax *const kvm_commands[] = {
	&record_syntax,
	&report_syntax,
	&buildid_list_syntax,
	REFUSED_COMMAND("kvm diff", "Use `stint diff --only-guests`."),
	REFUSED_COMMAND("kvm stat", "Count the exits with `stint stat -e 'kvm:*'`, or record kvm:kvm_exit."),
	REFUSED_COMMAND("kvm top", "Use `stint kvm record` and then `stint kvm report`."),
	NULL,
};

const struct command_syntax kvm_syntax = {
	"kvm",
	command_kvm,
	.summary = "Record and report on virtual machines",
	.usage = "[FLAGS] record|report|buildid-list [ITS FLAGS]",
	.examples = "stint kvm record -p PID sleep 10             # a guest, into perf.data.guest\n"
		    "stint kvm --guestkallsyms its-list report    # its kernel's functions\n"
		    "stint kvm --host record -a sleep 10          # host too, into perf.data.kvm\n",
	.groups = (const struct flag_group[]){ { kvm_flag_table }, { 0 } },
	.operands = OPERANDS_SUBCOMMAND,
	.subcommands = kvm_commands,
	.everyday = "record report buildid-list --host --guest -i -o --guestmount --guestkallsyms",
};
