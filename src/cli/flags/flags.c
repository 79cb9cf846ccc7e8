#include "cli/flags/flags.h"

#include "base/spelling.h"
#include "base/words.h"
#include "cli/flags/settings.h"
#include "cli/help/help.h"

enum {
	/// Only what matched a flag's name is kept, so this is never reached.
	MOST_SPELLING_BYTES = 48
};

/// Uses are applied once all are known, because a later one may cancel them.
struct step {
	struct flag_use use;
	char spelling[MOST_SPELLING_BYTES];
};

struct parser {
	const struct command_syntax *syntax;
	/// The next word to read.
	char **words;
	struct flag_list flags;
	VECTOR(struct step) steps;
	/// The flags whose --no- form cancels their uses, and so their settings.
	VECTOR(const struct flag *) negated;
	/// What is asked for in place of running the command.
	help_writer *help;
	void *values;
};

static unsigned verbosity_for_all;

void flags_add_verbosity(unsigned levels)
{
	verbosity_for_all = levels;
}

static void parser_release(struct parser *parser)
{
	VECTOR_RELEASE(&parser->flags);
	VECTOR_RELEASE(&parser->steps);
	VECTOR_RELEASE(&parser->negated);
}

static struct stint_error *see_help(struct stint_error *error, const struct command_syntax *syntax)
{
	return error_cure(error, "See `stint%s%s --help-all`.", syntax_gap(syntax), syntax->name);
}

static void cancel_uses(struct parser *parser, const struct flag *flag)
{
	FOR_EACH(step, &parser->steps)
		if (step->use.flag == flag)
			step->use.flag = NULL;
}

/// The use's text is what was attached to the flag, if anything.
static struct stint_error *add_use(struct parser *parser, struct flag_use use, const char *spelling)
{
	const struct flag *flag = use.flag;
	if (flag->refusal && !use.negated)
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "%s is not supported", spelling), "%s",
				  flag->refusal);
	enum flag_value kind = use.negated ? VALUE_NONE : flag->value;
	if (use.text && kind == VALUE_NONE)
		return error_new(STINT_ERROR_USAGE, "%s takes no value", spelling);
	if (use.negated && (flag->refusal || (flag->value != VALUE_NONE && !flag->negatable))) {
		cancel_uses(parser, flag);
		TRY_ALLOC(VECTOR_PUSH(&parser->negated, flag));
		return NULL;
	}
	const char *next = *parser->words;
	if (!use.text && next && (kind == VALUE_REQUIRED || (kind == VALUE_UNLESS_DASH && next[0] != '-')))
		use.text = *parser->words++;
	if (!use.text && kind == VALUE_REQUIRED)
		return error_new(STINT_ERROR_USAGE, "%s needs a value", spelling);
	if (!use.text && !use.negated)
		use.text = flag->implied;
	struct step step = { use };
	memcpy(step.spelling, spelling, MIN(strlen(spelling), sizeof(step.spelling) - 1));
	TRY_ALLOC(VECTOR_PUSH(&parser->steps, step));
	return NULL;
}

static struct stint_error *unknown_flag(const struct parser *parser, const char *spelling)
{
	const struct command_syntax *syntax = parser->syntax;
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "%s has no flag %s",
					      *syntax->name ? syntax->name : "stint itself", spelling);
	struct spelling near = { .typed = spelling + strspn(spelling, "-") };
	FOR_EACH(flag, &parser->flags)
		if (flag->name && !flag->refusal)
			spelling_offer(&near, flag->name);
	return near.nearest ? error_cure(error, "Did you mean --%s?", near.nearest) : see_help(error, syntax);
}

static struct stint_error *read_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		if (*letters == 'h') {
			parser->help = text_short_help;
			return NULL;
		}
		struct flag_use use = { 0 };
		FOR_EACH(flag, &parser->flags)
			if (flag->letter == *letters)
				use.flag = flag;
		const char spelling[] = { '-', *letters, '\0' };
		if (!use.flag)
			return unknown_flag(parser, spelling);
		if (use.flag->value != VALUE_NONE) {
			use.text = letters[1] ? letters + 1 : NULL;
			return add_use(parser, use, spelling);
		}
		TRY(add_use(parser, use, spelling));
	}
	return NULL;
}

/// What is left of a name after TYPED, in its plain or negated form, or NULL if TYPED does not begin it.
static const char *rest_of_name(const char *name, const char *typed, bool negated)
{
	if (negated && starts_with(typed, "no-"))
		typed += strlen("no-");
	else if (negated && starts_with(name, "no-"))
		name += strlen("no-");
	else if (negated)
		return NULL;
	return *typed && starts_with(name, typed) ? name + strlen(typed) : NULL;
}

static void text_use_name(struct text *out, struct flag_use use)
{
	text_put(out, "--");
	if (use.negated)
		text_negated_name(out, use.flag);
	else
		text_put(out, use.flag->name);
}

/// A whole name beats a whole negated one, which beats a prefix. OUT has no flag if none fits.
static struct stint_error *find_by_name(const struct parser *parser, const char *spelling, struct flag_use *out)
{
	struct flag_use prefixes[2] = { 0 };
	size_t prefix_count = 0;
	for (int negated = 0; negated <= 1; negated++) {
		FOR_EACH(flag, &parser->flags) {
			const char *rest =
				flag->name ? rest_of_name(flag->name, spelling + strlen("--"), negated) : NULL;
			if (rest && !*rest) {
				*out = (struct flag_use){ flag, .negated = negated };
				return NULL;
			}
			if (rest && prefix_count < COUNT_OF(prefixes))
				prefixes[prefix_count++] = (struct flag_use){ flag, .negated = negated };
		}
	}
	*out = prefixes[0];
	if (prefix_count < 2)
		return NULL;
	SCOPED(text) names = { 0 };
	text_use_name(&names, prefixes[0]);
	text_put(&names, " or ");
	text_use_name(&names, prefixes[1]);
	return error_cure(error_new(STINT_ERROR_USAGE, "%s could be %s", spelling, text_string(&names)),
			  "Type more of the name.");
}

static struct stint_error *read_name(struct parser *parser, const char *word)
{
	parser->help = !strcmp(word, "--help")	      ? text_short_help
		       : !strcmp(word, "--help-all")  ? text_full_help
		       : !strcmp(word, "--list-opts") ? text_flag_names
		       : !strcmp(word, "--list-cmds") ? text_subcommand_names
						      : NULL;
	if (parser->help)
		return NULL;
	const char *equals = strchrnul(word, '=');
	AUTO_FREE char *spelling = strndup(word, equals - word);
	TRY_ALLOC(spelling);
	struct flag_use use = { 0 };
	TRY(find_by_name(parser, spelling, &use));
	if (!use.flag)
		return unknown_flag(parser, spelling);
	use.text = *equals ? equals + 1 : NULL;
	return add_use(parser, use, spelling);
}

static struct stint_error *read_words(struct parser *parser, char ***operands)
{
	const struct command_syntax *syntax = parser->syntax;
	bool gathers = syntax->operands == OPERANDS_WORDS || syntax->operands == OPERANDS_FILES;
	char **first = parser->words, **gathered = first;
	for (char *word; !parser->help && (word = *parser->words);) {
		bool is_flag = word[0] == '-' && word[1];
		if (!is_flag && !gathers)
			break;
		parser->words++;
		if (!is_flag)
			*gathered++ = word;
		else if (!strcmp(word, "--"))
			break;
		else
			TRY(word[1] == '-' ? read_name(parser, word) : read_letters(parser, word + 1));
	}
	*operands = gathers ? first : parser->words;
	while (gathers && (*gathered++ = *parser->words))
		parser->words++;
	if (parser->help || !**operands || syntax->operands != OPERANDS_NONE)
		return NULL;
	struct stint_error *error = error_new(STINT_ERROR_USAGE, "%s does not take '%s'", syntax->name, **operands);
	return syntax->operand_refusal ? error_cure(error, "%s", syntax->operand_refusal) : see_help(error, syntax);
}

static bool is_negated(const struct parser *parser, const struct flag *flag)
{
	FOR_EACH(negated, &parser->negated)
		if (*negated == flag)
			return true;
	return false;
}

static struct stint_error *take_setting(void *context, const struct setting_rule *rule, const char *text)
{
	const struct parser *parser = context;
	if (rule->parse)
		return rule->parse(&(struct flag_use){ .text = text }, (char *)parser->values + rule->offset);
	struct flag_use use = { 0 };
	TRY(find_by_name(parser, rule->flag, &use));
	if (!use.flag || !use.flag->parse)
		return unknown_flag(parser, rule->flag);
	use.text = text;
	return is_negated(parser, use.flag) ? NULL : use.flag->parse(&use, (char *)parser->values + use.flag->offset);
}

static struct stint_error *take_defaults(struct parser *parser)
{
	FOR_EACH(flag, &parser->flags)
		if (flag->parse == parse_level && flag->name && !strcmp(flag->name, "verbose"))
			*(unsigned *)((char *)parser->values + flag->offset) |= verbosity_for_all;
	return settings_apply(parser->syntax, take_setting, parser);
}

struct stint_error *flags_parse(const struct command_syntax *syntax, char **argv, void *values, char ***operands)
{
	SCOPED(parser) parser = { syntax, argv + 1, .values = values };
	TRY(syntax_list_flags(syntax, &parser.flags));
	char **rest;
	TRY(read_words(&parser, &rest));
	if (parser.help) {
		parser_release(&parser);
		TRY(print_help(parser.help, syntax));
		exit(EXIT_SUCCESS);
	}
	TRY(take_defaults(&parser));
	FOR_EACH(step, &parser.steps) {
		const struct flag *flag = step->use.flag;
		if (flag)
			TRY(error_within(flag->parse(&step->use, (char *)values + flag->offset), "%s", step->spelling));
	}
	if (operands)
		*operands = rest;
	return NULL;
}
