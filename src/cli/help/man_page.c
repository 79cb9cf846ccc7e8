#include "cli/help/man_page.h"

#include "base/words.h"

#include <time.h>

/// Keeps what roff would make typographic as it must be typed. Words between backticks are bold.
static void text_roff(struct text *out, const char *words, const char *line_break)
{
	static const char *const escapes[128] = {
		['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha"
	};
	bool bold = false;
	for (const char *at = words; *at; at++) {
		unsigned char letter = *at;
		if (letter == '.' && (at == words || at[-1] == '\n'))
			text_put(out, "\\&");
		bold ^= letter == '`';
		if (letter == '`')
			text_put(out, bold ? "\\fB" : "\\fR");
		else if (letter == '\n')
			text_put(out, at[1] ? line_break : "");
		else if (letter < COUNT_OF(escapes) && escapes[letter])
			text_put(out, escapes[letter]);
		else
			text_char(out, *at);
	}
}

static void text_paragraphs(struct text *out, const char *words)
{
	text_roff(out, words, "\n.PP\n");
	text_char(out, '\n');
}

static void text_entry(struct text *out, const char *term, const char *value, const char *meaning)
{
	text_put(out, ".TP\n\\fB");
	text_roff(out, term, "");
	text_put(out, "\\fI");
	text_roff(out, value, "");
	text_put(out, "\\fR\n");
	text_paragraphs(out, meaning);
}

static void text_flag(struct text *out, const struct flag *flag)
{
	SCOPED(text) spellings = { 0 };
	SCOPED(text) value = { 0 };
	text_flag_spellings(&spellings, flag);
	text_flag_value(&value, flag);
	text_entry(out, text_string(&spellings), text_string(&value), flag->refusal ? flag->refusal : flag->help);
	out->failed |= spellings.failed || value.failed;
}

static void text_synopsis(struct text *out, const struct command_syntax *syntax)
{
	text_format(out, "\\fBstint%s", syntax_gap(syntax));
	text_roff(out, syntax->name, "");
	text_put(out, *syntax->usage ? "\\fR " : "\\fR");
	text_paragraphs(out, syntax->usage);
}

static void text_examples(struct text *out, const struct command_syntax *syntax)
{
	text_put(out, ".nf\n");
	text_roff(out, syntax->examples, "\n");
	text_put(out, "\n.fi\n");
}

static void text_subcommands(struct text *out, const struct command_syntax *syntax, bool refused)
{
	const char *heading = refused ? ".SH COMMANDS OF PERF THAT ARE REFUSED\n" : ".SH COMMANDS\n";
	FOR_EACH_SUBCOMMAND(command, syntax) {
		if (!command->refusal != !refused)
			continue;
		text_put(out, heading);
		heading = "";
		text_entry(out, syntax_word(command), "", refused ? command->refusal : command->summary);
	}
}

static void text_flags(struct text *out, const struct flag_list *flags, bool refused, const char *heading)
{
	FOR_EACH(flag, flags) {
		if (!flag->refusal != !refused)
			continue;
		text_put(out, heading);
		heading = "";
		text_flag(out, flag);
	}
}

/// Such as `stat report`, which has flags of its own but no page.
static struct stint_error *text_inner_command(struct text *out, const struct command_syntax *command)
{
	AUTO_VECTOR struct flag_list flags = { 0 };
	TRY(syntax_list_flags(command, &flags));
	text_format(out, ".SS stint %s\n", command->name);
	text_synopsis(out, command);
	text_put(out, ".PP\n");
	text_examples(out, command);
	text_flags(out, &flags, false, "");
	text_flags(out, &flags, true, ".PP\nThese flags of perf are refused:\n");
	return NULL;
}

static struct stint_error *text_title(struct text *out, const struct command_syntax *syntax)
{
	uint64_t seconds = time(NULL);
	const char *epoch = getenv("SOURCE_DATE_EPOCH");
	struct tm day;
	if ((epoch && *epoch && !string_to_u64(epoch, &seconds)) || !gmtime_r(&(time_t){ (time_t)seconds }, &day))
		return error_new(STINT_ERROR_USAGE, "SOURCE_DATE_EPOCH is not a number of seconds since 1970");
	SCOPED(text) name = { 0 };
	text_page_name(&name, syntax);
	text_put(out, ".TH ");
	FOR_EACH(letter, &name)
		text_char(out, (char)(*letter >= 'a' ? *letter - 'a' + 'A' : *letter));
	text_format(out, " 1 %d-%02d-%02d \"stint " STINT_VERSION "\" \"stint manual\"\n.nh\n.ad l\n.SH NAME\n",
		    day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
	text_format(&name, " - %s", syntax->summary);
	text_paragraphs(out, text_string(&name));
	return name.failed ? error_no_memory() : NULL;
}

static void text_references(struct text *out, const struct command_syntax *syntax)
{
	text_put(out, ".SH SEE ALSO\n");
	FOR_EACH_SUBCOMMAND(command, syntax)
		if (!command->refusal && !strchr(command->name, ' '))
			text_format(out, ".BR stint\\-%s (1),\n", command->name);
	text_put(out, *syntax->name ? ".BR stint (1)\n" : ".BR perf_event_open (2)\n");
}

struct stint_error *text_man_page(struct text *out, const struct command_syntax *syntax)
{
	AUTO_VECTOR struct flag_list flags = { 0 };
	TRY(syntax_list_flags(syntax, &flags));
	TRY(text_title(out, syntax));
	text_put(out, ".SH SYNOPSIS\n");
	text_synopsis(out, syntax);
	text_put(out, ".SH EXAMPLES\n");
	text_examples(out, syntax);
	SCOPED(text) buffer = { 0 };
	const char *details = syntax_details(syntax, &buffer);
	if (details) {
		text_put(out, ".SH DESCRIPTION\n");
		text_paragraphs(out, details);
	}
	if (flags.count) {
		text_put(out, ".SH OPTIONS\n");
		text_paragraphs(out, flag_rules);
		text_flags(out, &flags, false, "");
	}
	text_subcommands(out, syntax, false);
	FOR_EACH_SUBCOMMAND(command, syntax)
		if (!command->refusal && strchr(command->name, ' ') && command->groups != syntax->groups)
			TRY(text_inner_command(out, command));
	text_flags(out, &flags, true, ".SH FLAGS OF PERF THAT ARE REFUSED\n");
	text_subcommands(out, syntax, true);
	text_references(out, syntax);
	return NULL;
}
