#include "cli/help/help.h"

#include "base/words.h"
#include "cli/output.h"

enum {
	SCREEN_COLUMNS = 80,
	FLAG_COLUMNS = 28,
	COMMAND_COLUMNS = 17,
	QUESTION_COLUMNS = 38
};

const char flag_rules[] = "A flag's name may be cut short while it stays unique, and --no-NAME undoes it.";

void text_flag_spellings(struct text *out, const struct flag *flag)
{
	if (flag->letter)
		text_format(out, "-%c%s", flag->letter, flag->name ? ", " : "");
	if (flag->name)
		text_format(out, "--%s", flag->name);
}

void text_flag_value(struct text *out, const struct flag *flag)
{
	if (flag->value == VALUE_NONE || flag->refusal)
		return;
	const char *value = flag->value_name ? flag->value_name : "VALUE";
	text_format(out,
		    flag->value == VALUE_REQUIRED   ? " %s"
		    : flag->value == VALUE_ATTACHED ? "[=%s]"
						    : " [%s]",
		    value);
}

void text_negated_name(struct text *out, const struct flag *flag)
{
	if (starts_with(flag->name, "no-"))
		text_put(out, flag->name + strlen("no-"));
	else
		text_format(out, "no-%s", flag->name);
}

void text_page_name(struct text *out, const struct command_syntax *syntax)
{
	text_format(out, "stint%s%.*s", *syntax->name ? "-" : "", (int)strcspn(syntax->name, " "), syntax->name);
}

/// Goes on from COLUMN, or from INDENT if that is later, and folds long lines back to INDENT.
static void text_folded(struct text *out, const char *words, size_t column, size_t indent)
{
	for (bool is_first = true; *words; is_first = false) {
		size_t length = strcspn(words, " \n");
		if (!is_first && column + 1 + length > SCREEN_COLUMNS) {
			text_char(out, '\n');
			column = 0;
		}
		size_t start = MAX(indent, column + (column > 0));
		text_format(out, "%*s%.*s", (int)(start - column), "", (int)length, words);
		column = start + length;
		words += length;
		if (*words == '\n') {
			text_put(out, words[1] ? "\n\n" : "");
			column = 0;
		}
		words += *words != '\0';
	}
	text_char(out, '\n');
}

/// Ends the line that began at START with words in a column of their own.
static void text_meaning(struct text *out, size_t start, const char *words, size_t indent)
{
	size_t column = out->count - start;
	if (column + 2 > indent)
		text_char(out, '\n');
	text_folded(out, words, column + 2 > indent ? 0 : column, indent);
}

static void text_flag(struct text *out, const struct flag *flag)
{
	size_t start = out->count;
	text_put(out, flag->letter ? "  " : "      ");
	text_flag_spellings(out, flag);
	text_flag_value(out, flag);
	text_meaning(out, start, flag->refusal ? flag->refusal : flag->help, FLAG_COLUMNS);
}

static void text_subcommand(struct text *out, const struct command_syntax *command)
{
	size_t start = out->count;
	text_format(out, "  %s", syntax_word(command));
	text_meaning(out, start, command->refusal ? command->refusal : command->summary, COMMAND_COLUMNS);
}

static void text_opening(struct text *out, const struct command_syntax *syntax)
{
	for (const char *line = syntax->examples, *end; (end = strchr(line, '\n')); line = end + 1)
		text_format(out, "  %.*s\n", (int)(end - line), line);
	text_format(out, "\nusage: stint%s%s%s%s\n", syntax_gap(syntax), syntax->name, *syntax->usage ? " " : "",
		    syntax->usage);
	text_format(out, "%s.\n", syntax->summary);
}

static bool is_among(const char *words, const char *dashes, const char *word, size_t length)
{
	for (const char *at = words; *at; at += *at == ' ') {
		const char *name = at + strlen(dashes), *end = strchrnul(at, ' ');
		if (starts_with(at, dashes) && name + length == end && !strncmp(name, word, length))
			return true;
		at = end;
	}
	return false;
}

static bool is_everyday(const struct command_syntax *syntax, const char *dashes, const char *word, size_t length)
{
	return !syntax->everyday || is_among(syntax->everyday, dashes, word, length);
}

static bool is_everyday_flag(const struct command_syntax *syntax, const struct flag *flag)
{
	return (flag->letter && is_everyday(syntax, "-", &flag->letter, 1)) ||
	       (flag->name && is_everyday(syntax, "--", flag->name, strlen(flag->name)));
}

/// Moves ROWS, if there are any, to the end of OUT.
static void text_section(struct text *out, const char *heading, struct text *rows)
{
	if (rows->count)
		text_format(out, "\n%s%s", heading, text_string(rows));
	out->failed |= rows->failed;
	rows->count = 0;
}

static void text_everyday_commands(struct text *rows, const struct command_syntax *syntax)
{
	SCOPED(text) others = { 0 };
	FOR_EACH_SUBCOMMAND(command, syntax) {
		const char *word = syntax_word(command);
		if (!command->refusal && is_everyday(syntax, "", word, strlen(word)))
			text_subcommand(rows, command);
		else if (!command->refusal)
			text_format(&others, "%s %s", others.count ? "," : "also:", word);
	}
	if (others.count)
		text_folded(rows, text_string(&others), 0, 2);
}

/// stint's own commands are too many for a line each. The last question takes those that no other names.
static const struct question {
	const char *words, *commands;
} questions[] = {
	{ "Why is it slow, or waiting?", "profile top" },
	{ "Why are some calls slow?", "calls probe" },
	{ "Where exactly does the time go?", "record report flame annotate" },
	{ "What does it wait for?", "trace lock sched" },
	{ "What holds the CPU back?", "stat mem c2c" },
	{ "What changed between two runs?", "diff" },
	{ "What about virtual machines?", "kvm" },
	{ "What can be measured here?", "doctor list check version" },
	{ "What is in this recording?", "script evlist buildid-list" },
	{ "How do I read it elsewhere?", "export data archive" },
	{ "Why are names or samples missing?", "buildid-cache kallsyms inject repair" },
	{ "And the rest?" },
};

static const struct question *question_of(const char *word)
{
	const struct question *question = questions;
	while (question->commands && !is_among(question->commands, "", word, strlen(word)))
		question++;
	return question;
}

static void text_questions(struct text *rows, const struct command_syntax *syntax)
{
	SCOPED(text) names = { 0 };
	for (const struct question *question = questions; question < questions + COUNT_OF(questions); question++) {
		names.count = 0;
		FOR_EACH_SUBCOMMAND(command, syntax)
			if (!command->refusal && question_of(command->name) == question)
				text_format(&names, "%s%s", names.count ? ", " : "", command->name);
		size_t start = rows->count;
		text_format(rows, "  %s", question->words);
		text_meaning(rows, start, text_string(&names), QUESTION_COLUMNS);
	}
}

struct stint_error *text_short_help(struct text *out, const struct command_syntax *syntax)
{
	AUTO_VECTOR struct flag_list flags = { 0 };
	TRY(syntax_list_flags(syntax, &flags));
	text_opening(out, syntax);
	SCOPED(text) rows = { 0 };
	if (*syntax->name)
		text_everyday_commands(&rows, syntax);
	else
		text_questions(&rows, syntax);
	text_section(out, "", &rows);
	FOR_EACH(flag, &flags)
		if (!flag->refusal && is_everyday_flag(syntax, flag))
			text_flag(&rows, flag);
	text_section(out, "", &rows);
	SCOPED(text) buffer = { 0 };
	const char *details = syntax_details(syntax, &buffer);
	if (!syntax->everyday && details)
		text_folded(&rows, details, 0, 0);
	text_section(out, "", &rows);
	text_format(out, "\nMore: %s`stint%s%s --help-all`, `man ", *syntax->name ? "" : "`stint COMMAND --help`, ",
		    syntax_gap(syntax), syntax->name);
	text_page_name(out, syntax);
	text_put(out, "`\n");
	return NULL;
}

struct stint_error *text_full_help(struct text *out, const struct command_syntax *syntax)
{
	AUTO_VECTOR struct flag_list flags = { 0 };
	TRY(syntax_list_flags(syntax, &flags));
	text_opening(out, syntax);
	SCOPED(text) rows = { 0 };
	SCOPED(text) buffer = { 0 };
	const char *details = syntax_details(syntax, &buffer);
	if (details)
		text_folded(&rows, details, 0, 0);
	text_section(out, "", &rows);
	for (int refused = 0; refused <= 1; refused++) {
		FOR_EACH_SUBCOMMAND(command, syntax)
			if (!command->refusal == !refused)
				text_subcommand(&rows, command);
		text_section(out, refused ? "Commands of perf that are refused:\n" : "Commands:\n", &rows);
		FOR_EACH(flag, &flags)
			if (!flag->refusal == !refused)
				text_flag(&rows, flag);
		text_section(out, refused ? "Flags of perf that are refused:\n" : "Flags:\n", &rows);
	}
	if (flags.count)
		text_format(out, "\n%s\n", flag_rules);
	return NULL;
}

struct stint_error *text_flag_names(struct text *out, const struct command_syntax *syntax)
{
	AUTO_VECTOR struct flag_list flags = { 0 };
	TRY(syntax_list_flags(syntax, &flags));
	FOR_EACH(flag, &flags)
		if (flag->name && !flag->refusal)
			text_format(out, "--%s ", flag->name);
	text_char(out, '\n');
	return NULL;
}

struct stint_error *text_subcommand_names(struct text *out, const struct command_syntax *syntax)
{
	FOR_EACH_SUBCOMMAND(command, syntax)
		if (!command->refusal)
			text_format(out, "%s ", syntax_word(command));
	text_char(out, '\n');
	return NULL;
}

struct stint_error *print_help(help_writer *write, const struct command_syntax *syntax)
{
	SCOPED(text) help = { 0 };
	TRY(write(&help, syntax));
	return print_text(&help);
}
