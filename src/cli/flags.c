#include "cli/flags.h"

#include "base/spelling.h"
#include "base/text.h"
#include "base/words.h"

enum {
	HELP_COLUMN = 32
};

struct parser {
	const struct command_syntax *syntax;
	void *values;
	/// The next word to read.
	char **words;
};

struct match {
	const struct flag_group *group;
	const struct flag *flag;
	bool negated;
};

#define FOR_EACH_FLAG(group, flag, syntax)                                             \
	for (const struct flag_group *group = (syntax)->groups; group->flags; group++) \
		for (const struct flag *flag = group->flags; flag->letter || flag->name; flag++)

static void describe_flag(struct text *help, const struct flag *flag)
{
	size_t start = help->count;
	if (flag->letter)
		text_format(help, "  -%c%s", flag->letter, flag->name ? ", " : "");
	else
		text_put(help, "      ");
	if (flag->name)
		text_format(help, "--%s", flag->name);
	const char *value = flag->value_name ? flag->value_name : "VALUE";
	if (flag->value == VALUE_REQUIRED)
		text_format(help, " %s", value);
	else if (flag->value != VALUE_NONE)
		text_format(help, flag->value == VALUE_ATTACHED ? "[=%s]" : " [%s]", value);
	text_repeat(help, ' ', HELP_COLUMN - (ptrdiff_t)(help->count - start));
	text_format(help, " %s\n", flag->help);
}

static struct stint_error *print_help_and_exit(const struct command_syntax *syntax)
{
	SCOPED(text) help = { 0 };
	text_format(&help, "%s\n", syntax->usage);
	FOR_EACH_FLAG(group, flag, syntax)
		if (flag->help)
			describe_flag(&help, flag);
	TRY(text_flush(&help, STDOUT_FILENO));
	text_release(&help);
	exit(EXIT_SUCCESS);
}

static struct stint_error *apply(struct parser *parser, struct match match, const char *attached, const char *spelling)
{
	const struct flag *flag = match.flag;
	if (flag->refusal)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "%s is not supported", spelling), "%s",
				  flag->refusal);
	enum flag_value kind = match.negated ? VALUE_NONE : flag->value;
	if (attached && kind == VALUE_NONE)
		return error_new(STINT_ERROR_USAGE, "%s takes no value", spelling);

	struct flag_use use = { flag, attached, match.negated };
	const char *next = *parser->words;
	if (!attached && next && (kind == VALUE_REQUIRED || (kind == VALUE_UNLESS_DASH && next[0] != '-')))
		use.text = *parser->words++;
	if (!use.text && kind == VALUE_REQUIRED)
		return error_new(STINT_ERROR_USAGE, "%s needs a value", spelling);
	if (!use.text && !match.negated)
		use.text = flag->implied;
	return error_within(flag->parse(&use, (char *)parser->values + match.group->offset + flag->offset), "%s",
			    spelling);
}

static struct stint_error *unknown_flag(const struct command_syntax *syntax, const char *spelling)
{
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "%s has no flag %s", syntax->name, spelling);
	struct spelling near = { .typed = spelling + strspn(spelling, "-") };
	FOR_EACH_FLAG(group, flag, syntax)
		if (flag->name && !flag->refusal)
			spelling_offer(&near, flag->name);
	if (near.nearest)
		return error_cure(error, "Did you mean --%s?", near.nearest);
	return error_cure(error, "See `stint %s --help`.", syntax->name);
}

static struct stint_error *parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		struct match match = { 0 };
		FOR_EACH_FLAG(group, flag, parser->syntax)
			if (flag->letter == *letters && !match.flag)
				match = (struct match){ group, flag };
		const char spelling[] = { '-', *letters, '\0' };
		if (!match.flag)
			return *letters == 'h' ? print_help_and_exit(parser->syntax)
					       : unknown_flag(parser->syntax, spelling);
		if (match.flag->value != VALUE_NONE)
			return apply(parser, match, letters[1] ? letters + 1 : NULL, spelling);
		TRY(apply(parser, match, NULL, spelling));
	}
	return NULL;
}

/// What is left of the flag's name after TYPED, in its plain or negated form, or NULL if TYPED does not begin it.
static const char *rest_of_name(const struct flag *flag, const char *typed, bool negated)
{
	const char *name = flag->name;
	if (negated) {
		if (flag->value != VALUE_NONE && !flag->negatable)
			return NULL;
		if (starts_with(name, "no-"))
			name += strlen("no-");
		else if (starts_with(typed, "no-"))
			typed += strlen("no-");
		else
			return NULL;
	}
	return *typed && starts_with(name, typed) ? name + strlen(typed) : NULL;
}

/// A whole name beats a whole negated one, which beats a prefix.
static struct stint_error *find_by_name(const struct command_syntax *syntax, const char *spelling, struct match *out)
{
	struct match prefixes[2];
	size_t prefix_count = 0;
	for (int negated = 0; negated <= 1; negated++) {
		FOR_EACH_FLAG(group, flag, syntax) {
			const char *rest = flag->name ? rest_of_name(flag, spelling + strlen("--"), negated) : NULL;
			if (rest && !*rest) {
				*out = (struct match){ group, flag, negated };
				return NULL;
			}
			if (rest && prefix_count < COUNT_OF(prefixes))
				prefixes[prefix_count++] = (struct match){ group, flag, negated };
		}
	}
	if (!prefix_count)
		return unknown_flag(syntax, spelling);
	if (prefix_count > 1)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s could be --%s or --%s", spelling,
					    prefixes[0].flag->name, prefixes[1].flag->name),
				  "Type more of the name.");
	*out = prefixes[0];
	return NULL;
}

static struct stint_error *parse_name(struct parser *parser, const char *word)
{
	if (!strcmp(word, "--help"))
		return print_help_and_exit(parser->syntax);
	const char *equals = strchrnul(word, '=');
	AUTO_FREE char *spelling = strndup(word, equals - word);
	TRY_ALLOC(spelling);
	struct match match = { 0 };
	TRY(find_by_name(parser->syntax, spelling, &match));
	return apply(parser, match, *equals ? equals + 1 : NULL, spelling);
}

struct stint_error *flags_parse(const struct command_syntax *syntax, char **argv, void *values, char ***operands)
{
	struct parser parser = { syntax, values, argv + 1 };
	while (*parser.words && parser.words[0][0] == '-' && parser.words[0][1]) {
		const char *word = *parser.words++;
		if (!strcmp(word, "--"))
			break;
		TRY(word[1] == '-' ? parse_name(&parser, word) : parse_letters(&parser, word + 1));
	}
	if (*parser.words && !syntax->takes_operands)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s does not take '%s'", syntax->name, *parser.words),
				  "See `stint %s --help`.", syntax->name);
	if (operands)
		*operands = parser.words;
	return NULL;
}
