// `help`: a command's syntax for a terminal, for man or for a shell.
#include "base/file.h"
#include "cli/commands.h"
#include "cli/flags/values.h"
#include "cli/help/completion.h"
#include "cli/help/man_page.h"

#include <errno.h>

struct help_flags {
	bool all, in_man;
	const char *format;
};

#define FIELD(name) offsetof(struct help_flags, name)
#define USE_MAN "Use --man."
static const struct flag help_flag_table[] = {
	{ 'a', "all", VALUE_NONE, parse_switch, FIELD(all), "Show every flag and command" },
	{ 0, "format", VALUE_REQUIRED, parse_text, FIELD(format), "Print a man page, or completion for a shell",
	  "man|bash|zsh" },
	{ 'm', "man", VALUE_NONE, parse_switch, FIELD(in_man), "Have man show its page" },
	{ 'i', "info", .refusal = USE_MAN },
	{ 'w', "web", .refusal = USE_MAN },
	{ 0 },
};

static struct stint_error *choose_writer(const struct help_flags *flags, bool has_command, help_writer **write)
{
	if (!flags->format)
		*write = flags->all ? text_full_help : text_short_help;
	else if (!strcasecmp(flags->format, "man"))
		*write = text_man_page;
	else if (strcasecmp(flags->format, "bash") != 0 && strcasecmp(flags->format, "zsh") != 0)
		return error_new(STINT_ERROR_USAGE, "--format: '%s' is not man, bash or zsh", flags->format);
	else if (has_command)
		return error_cure(error_new(STINT_ERROR_USAGE, "completion covers every command"), "Name none.");
	else
		*write = strcasecmp(flags->format, "bash") ? text_zsh_completion : text_bash_completion;
	return NULL;
}

/// man takes this process's place, and reads the page from a file that has no name.
static struct stint_error *open_in_man(const struct command_syntax *syntax)
{
	SCOPED(text) page = { 0 };
	TRY(text_man_page(&page, syntax));
	AUTO_CLOSE int fd = -1;
	TRY(file_open_temporary("the page", &fd));
	TRY(text_flush(&page, fd));
	if (!lseek(fd, 0, SEEK_SET) && dup2(fd, STDIN_FILENO) >= 0)
		execlp("man", "man", "-l", "-", NULL);
	return error_cure(error_system(errno, "cannot run man"), "Use --all, which has the same text.");
}

static struct stint_error *command_help(char **argv, int *status)
{
	struct help_flags flags = { 0 };
	char **words;
	TRY(flags_parse(&help_syntax, argv, &flags, &words));
	help_writer *write = NULL;
	TRY(choose_writer(&flags, *words, &write));
	const struct command_syntax *syntax = &stint_syntax;
	for (; *words; words++) {
		if (!syntax->subcommands)
			return error_new(STINT_ERROR_USAGE, "%s has no commands of its own", syntax->name);
		TRY(syntax_find_subcommand(syntax, *words, &syntax));
	}
	return flags.in_man && !flags.format ? open_in_man(syntax) : print_help(write, syntax);
}

const struct command_syntax help_syntax = {
	"help",
	command_help,
	.summary = "Explain a command",
	.usage = "[FLAGS] [COMMAND]",
	.examples = "stint help record                    # the same as stint record --help\n"
		    "stint help --format man record | man -l -\n"
		    "source <(stint help --format bash)   # completion, without installing it\n",
	.groups = (const struct flag_group[]){ { help_flag_table }, { 0 } },
	.operands = OPERANDS_WORDS,
};
