#include "base/flag.h"

#include "base/words.h"

#include <limits.h>
#include <strings.h>

struct stint_error *parse_switch(const struct flag_use *use, void *field)
{
	*(bool *)field = !use->negated;
	return NULL;
}

struct stint_error *parse_choice(const struct flag_use *use, void *field)
{
	*(enum choice *)field = use->negated ? CHOICE_NO : CHOICE_YES;
	return NULL;
}

struct stint_error *parse_level(const struct flag_use *use, void *field)
{
	unsigned *level = field;
	*level = use->negated ? 0 : *level + 1;
	return NULL;
}

struct stint_error *parse_text(const struct flag_use *use, void *field)
{
	*(const char **)field = use->text;
	return NULL;
}

struct stint_error *parse_u64(const struct flag_use *use, void *field)
{
	if (!string_to_u64(use->text, field))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a whole number", use->text);
	return NULL;
}

struct stint_error *parse_unsigned(const struct flag_use *use, void *field)
{
	uint64_t value;
	TRY(parse_u64(use, &value));
	if (value > INT_MAX)
		return error_new(STINT_ERROR_USAGE, "%s is more than the limit of %d", use->text, INT_MAX);
	*(unsigned *)field = value;
	return NULL;
}

struct stint_error *parse_percent(const struct flag_use *use, void *field)
{
	char *end;
	double value = strtod(use->text, &end);
	if (end == use->text || end[*end == '%'] || !(value >= 0 && value <= 100))
		return error_new(STINT_ERROR_USAGE, "'%s' is not a percentage from 0 to 100", use->text);
	*(double *)field = value;
	return NULL;
}

int index_of_word(const char *word, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcasecmp(word, words[i]))
			return (int)i;
	return -1;
}

struct stint_error *parse_relative(const struct flag_use *use, void *field)
{
	static const char *const words[] = { "absolute", "relative" };
	int index = index_of_word(use->text, words, COUNT_OF(words));
	*(bool *)field = index == 1;
	return index < 0 ? error_new(STINT_ERROR_USAGE, "'%s' is not relative or absolute", use->text) : NULL;
}

struct stint_error *parse_words(const struct flag_use *use, void *field)
{
	struct word_list *words = field;
	AUTO_FREE char *copy = strdup(use->text);
	TRY_ALLOC(copy);
	for (char *rest = copy; rest;) {
		const char *word = trim(strsep(&rest, ","));
		if (!*word)
			continue;
		AUTO_FREE char *kept = strdup(word);
		TRY_ALLOC(kept && VECTOR_PUSH(words, TAKE(kept)));
	}
	return NULL;
}

struct stint_error *parse_nothing(const struct flag_use *use, void *field)
{
	return use->negated ? error_new(STINT_ERROR_UNSUPPORTED, "this cannot be turned off") : NULL;
}

void word_list_release(struct word_list *words)
{
	FOR_EACH(word, words)
		free(*word);
	VECTOR_RELEASE(words);
}
