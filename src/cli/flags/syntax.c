#include "cli/flags/syntax.h"

#include "base/spelling.h"
#include "base/text.h"
#include "base/words.h"

const char *syntax_word(const struct command_syntax *syntax)
{
	const char *space = strrchr(syntax->name, ' ');
	return space ? space + 1 : syntax->name;
}

static struct stint_error *add_flag(struct flag_list *flags, struct flag flag, size_t offset)
{
	FOR_EACH(earlier, flags) {
		if (earlier->name && flag.name && !strcmp(earlier->name, flag.name))
			return NULL;
		if (earlier->letter == flag.letter)
			flag.letter = 0;
	}
	flag.offset += offset;
	TRY_ALLOC(VECTOR_PUSH(flags, flag));
	return NULL;
}

static bool is_group(const struct flag_group *group)
{
	return group && (group->flags || group->lender);
}

static bool is_flag(const struct flag *flag)
{
	return flag && (flag->letter || flag->name);
}

static struct stint_error *add_loan(struct flag_list *flags, const struct flag_group *borrower,
				    const struct flag_loan *loan)
{
	for (const struct flag_group *group = borrower->lender->groups; is_group(group); group++) {
		for (const struct flag *flag = group->flags; is_flag(flag); flag++) {
			if (loan->name ? !flag->name || strcmp(flag->name, loan->name) : flag->letter != loan->letter)
				continue;
			struct flag copy = *flag;
			copy.letter = loan->letter;
			return add_flag(flags, copy, borrower->offset + group->offset);
		}
	}
	return NULL;
}

static struct stint_error *add_table(struct flag_list *flags, const struct flag *table, size_t offset)
{
	for (const struct flag *flag = table; is_flag(flag); flag++)
		TRY(add_flag(flags, *flag, offset));
	return NULL;
}

struct stint_error *syntax_list_flags(const struct command_syntax *syntax, struct flag_list *flags)
{
	for (const struct flag_group *group = syntax->groups; is_group(group); group++) {
		TRY(add_table(flags, group->flags, group->offset));
		for (const struct flag_group *lent = group->lends_all ? group->lender->groups : NULL; is_group(lent);
		     lent++)
			TRY(add_table(flags, lent->flags, group->offset + lent->offset));
		for (const struct flag_loan *loan = group->loans; loan && (loan->name || loan->letter); loan++)
			TRY(add_loan(flags, group, loan));
	}
	return NULL;
}

struct stint_error *syntax_find_subcommand(const struct command_syntax *syntax, const char *word,
					   const struct command_syntax **out)
{
	struct spelling near = { .typed = word ? word : "" };
	SCOPED(text) words = { 0 };
	FOR_EACH_SUBCOMMAND(command, syntax) {
		*out = command;
		if (!strcmp(syntax_word(command), near.typed))
			return command->refusal
				       ? error_cure(error_new(STINT_ERROR_UNSUPPORTED,
							      "the command %s is not supported", command->name),
						    "%s", command->refusal)
				       : NULL;
		if (command->refusal)
			continue;
		spelling_offer(&near, syntax_word(command));
		text_format(&words, "%s%s", words.count ? ", " : "", syntax_word(command));
	}
	struct stint_error *error = word ? error_new(STINT_ERROR_USAGE, "there is no command '%s%s%s'", syntax->name,
						     syntax_gap(syntax), word)
					 : error_new(STINT_ERROR_USAGE, "%s needs a command", syntax->name);
	if (near.nearest)
		return error_cure(error, "Did you mean %s?", near.nearest);
	return *syntax->name ? error_cure(error, "It has %s.", text_string(&words))
			     : error_cure(error, "See `stint --help`.");
}

struct stint_error *syntax_find_abbreviated(const struct command_syntax *syntax, const char *word,
					    const struct command_syntax **out)
{
	const char *meant = NULL;
	FOR_EACH_SUBCOMMAND(command, syntax)
		if (word && strlen(word) >= 3 && starts_with(syntax_word(command), word) &&
		    (!meant || !strcmp(syntax_word(command), word)))
			meant = syntax_word(command);
	return syntax_find_subcommand(syntax, meant ?: word, out);
}
