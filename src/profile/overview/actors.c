#include "profile/overview/actors.h"

#include "stream/causes.h"

enum {
	MOST_ARGUMENT_BYTES = 32,
	/// A server's title, such as "postgres: USER DATABASE HOST idle", goes on with a state that was soon past.
	MOST_TITLE_WORDS = 3,
};

static const char *pattern_of(struct cast *cast, const char *name)
{
	SCOPED(text) pattern = { 0 };
	text_name_pattern(&pattern, name);
	return pattern.failed ? NULL : strings_intern(cast->names, text_string(&pattern), pattern.count);
}

struct stint_error *cast_meet(struct cast *cast, struct identity *identity)
{
	TRY_ALLOC(identity->name = strings_intern(cast->names, identity->name, strlen(identity->name)));
	if (identity->line)
		TRY_ALLOC(identity->line = strings_intern(cast->names, identity->line, strlen(identity->line)));
	struct cast_name *known = SET_ADD(&cast->known, identity->name);
	TRY_ALLOC(known);
	if (!known->pattern) {
		TRY_ALLOC(known->pattern = pattern_of(cast, identity->name));
		struct cast_pattern *pattern = SET_ADD(&cast->patterns, known->pattern);
		TRY_ALLOC(pattern);
		pattern->names++;
	}
	TRY_ALLOC(!identity->line || SET_ADD(&cast->lines, { identity->name, identity->line }));
	return NULL;
}

void cast_count_process(struct cast *cast, int32_t pid)
{
	cast->first_pid = cast->first_pid ?: pid;
	cast->has_processes |= pid && pid != cast->first_pid;
}

const char *cast_folded_name(const struct cast *cast, const struct identity *identity)
{
	const char *pattern = SET_FIND(&cast->known, identity->name)->pattern;
	return SET_FIND(&cast->patterns, pattern)->names > 1 ? pattern : identity->name;
}

void troupe_add(struct troupe *troupe, const struct identity *identity)
{
	if (!troupe->first.name)
		troupe->first = *identity;
	troupe->has_names |= identity->name != troupe->first.name;
	troupe->has_lines |= identity->line != troupe->first.line;
	troupe->has_processes |= identity->pid != troupe->first.pid;
}

static bool has_argument(const char *line, const char *word)
{
	size_t length = strlen(word);
	for (const char *at = line; (at = strstr(at, word)); at++)
		if ((at == line || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

/// Whether most of the command lines of this name lack the word.
static bool is_telling(const struct cast *cast, const char *name, const char *word)
{
	size_t lines = 0, with = 0;
	FOR_EACH(other, &cast->lines) {
		lines += other->key.name == name;
		with += other->key.name == name && has_argument(other->key.line, word);
	}
	return 2 * with <= lines;
}

static struct stint_error *find_arguments(const struct cast *cast, const struct identity *identity, const char **out)
{
	AUTO_FREE char *copy = strdup(identity->line);
	TRY_ALLOC(copy);
	SCOPED(text) words = { 0 };
	char *rest = copy;
	// The first word is the program.
	size_t left = ends_with(strsep(&rest, " "), ":") ? MOST_TITLE_WORDS : SIZE_MAX;
	for (const char *word; left-- && (word = strsep(&rest, " "));) {
		bool is_scratch_file = words.count && starts_with(word, "/tmp/");
		if (!*word || is_scratch_file || !is_telling(cast, identity->name, word))
			continue;
		if (strlen(word) > MOST_ARGUMENT_BYTES / 2 && *basename(word))
			word = basename(word);
		if (words.count && words.count + strlen(word) >= MOST_ARGUMENT_BYTES)
			break;
		if (!has_argument(text_string(&words), word))
			text_format(&words, "%s%.*s", words.count ? " " : "", MOST_ARGUMENT_BYTES, word);
	}
	TRY_ALLOC(!words.failed);
	TRY_ALLOC(!words.count || (*out = strings_intern(cast->names, text_string(&words), words.count)));
	return NULL;
}

int32_t troupe_pid(const struct troupe *troupe)
{
	return troupe->has_processes ? 0 : troupe->first.pid;
}

struct stint_error *cast_describe(const struct cast *cast, const struct troupe *troupe, struct thread_group *out)
{
	const struct identity *first = &troupe->first;
	out->name = troupe->has_names ? cast_folded_name(cast, first) : first->name;
	out->pid = cast->has_processes ? troupe_pid(troupe) : 0;
	return first->line && !troupe->has_lines && !troupe->has_names ? find_arguments(cast, first, &out->arguments)
								       : NULL;
}

void cast_release(struct cast *cast)
{
	SET_RELEASE(&cast->known);
	SET_RELEASE(&cast->patterns);
	SET_RELEASE(&cast->lines);
}
