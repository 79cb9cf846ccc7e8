#include "kernel/calls/syscall_choice.h"

#include "base/spelling.h"
#include "base/words.h"

#include <fnmatch.h>

enum {
	MOST_SUGGESTIONS = 4,
	LEAST_TELLING_PART = 3,
};

static bool matches(const char *glob, const struct syscall *call)
{
	if (strcmp(glob, "file") != 0)
		return *call->name ? !fnmatch(glob, call->name, FNM_CASEFOLD) : !strcmp(glob, "*");
	// The others' first strings are names of attributes, keys and the like.
	for (size_t i = 0; i < call->argument_count; i++)
		if (call->arguments[i].detail == DETAIL_OF_STRING)
			return fnmatch("@(f*xattr|*_key|mq_*|memfd_*|*_module|fsopen|fsconfig)", call->name,
				       FNM_EXTMATCH);
	return false;
}

static bool matches_any(const char *glob, const struct syscall_table *table)
{
	for (size_t i = 0; i < CALL_NUMBERS; i++)
		if (matches(glob, &table->calls[i]))
			return true;
	return false;
}

/// Those that have it in them, as pread64 has pread. If there are none, the nearest in spelling and those that have
/// that.
static void text_nearest(struct text *out, const char *word, const struct syscall_table *table)
{
	struct spelling spelling = { .typed = word };
	bool is_part = false;
	for (size_t i = 0; i < CALL_NUMBERS; i++) {
		if (*table->calls[i].name)
			spelling_offer(&spelling, table->calls[i].name);
		is_part |= strlen(word) >= LEAST_TELLING_PART && strstr(table->calls[i].name, word);
	}
	const char *part = is_part ? word : spelling.nearest;
	text_put(out, part && !is_part ? part : "");
	for (size_t i = 0, count = out->count > 0; part && i < CALL_NUMBERS && count < MOST_SUGGESTIONS; i++)
		if (table->calls[i].name != part && strstr(table->calls[i].name, part))
			text_format(out, "%s%s", count++ ? ", " : "", table->calls[i].name);
}

static struct stint_error *unknown_name(const char *word, const struct syscall_table *table)
{
	struct stint_error *error = error_new(
		STINT_ERROR_USAGE,
		strpbrk(word, "*?[") ? "no system call matches '%s'" : "there is no system call or event '%s'", word);
	SCOPED(text) nearest = { 0 };
	text_nearest(&nearest, word, table);
	if (nearest.count)
		return error_cure(error, "The nearest: %s.", text_string(&nearest));
	return error_cure(error, "Give a name or a glob, as in 'open*', or a tracepoint from `stint list`.");
}

/// Up to a comma that is not among an event's terms, in a group or in a glob's brackets.
static size_t word_length(const char *text)
{
	size_t length = 0, depth = 0;
	for (bool in_terms = false; text[length] && (text[length] != ',' || depth || in_terms); length++) {
		in_terms ^= text[length] == '/';
		depth += text[length] == '{' || text[length] == '[';
		depth -= depth && (text[length] == '}' || text[length] == ']');
	}
	return length;
}

static struct stint_error *take_word(struct syscall_choice *choice, const struct syscall_table *table, const char *word,
				     bool excludes, struct event_list *events)
{
	if (!*word)
		return error_cure(error_new(STINT_ERROR_USAGE, "a name is missing"),
				  "Put one comma between two names.");
	bool is_event = strpbrk(word, ":/{");
	if (is_event && excludes)
		return error_cure(error_new(STINT_ERROR_USAGE, "! cannot exclude the event '%s'", word),
				  "Put events before the !, or in an -e of their own.");
	if (is_event)
		return event_list_parse(events, word);
	// strace writes its groups so.
	word += !strcmp(word, "%file");
	if (!matches_any(word, table)) {
		bool may_be_event = !excludes && !strpbrk(word, "*?[");
		OWNED(stint_error) error = may_be_event ? event_list_parse(events, word) : NULL;
		return error || !may_be_event ? unknown_name(word, table) : NULL;
	}
	struct syscall_pattern *pattern = VECTOR_ADD(&choice->patterns);
	TRY_ALLOC(pattern);
	*pattern = (struct syscall_pattern){ strdup(word), excludes };
	choice->patterns.count -= !pattern->glob;
	return pattern->glob ? NULL : error_no_memory();
}

struct stint_error *syscall_choice_parse(struct syscall_choice *choice, const struct syscall_table *table,
					 const char *text, struct event_list *events)
{
	size_t first_event = events->count;
	text += starts_with(text, "trace=") ? strlen("trace=") : 0;
	for (bool excludes = false, is_last = false; !is_last;) {
		size_t length = word_length(text);
		AUTO_FREE char *copy = strndup(text, length);
		TRY_ALLOC(copy);
		char *word = trim(copy);
		excludes |= *word == '!';
		TRY(take_word(choice, table, trim(word + (*word == '!')), excludes, events));
		is_last = !text[length];
		text += length + !is_last;
	}
	// --filter is for all of them.
	events->latest = first_event;
	return NULL;
}

bool syscall_is_chosen(const struct syscall_choice *choice, const struct syscall *call)
{
	bool names_any = false, is_named = false;
	FOR_EACH(pattern, &choice->patterns) {
		bool is_match = matches(pattern->glob, call);
		if (pattern->excludes && is_match)
			return false;
		names_any |= !pattern->excludes;
		is_named |= is_match;
	}
	return is_named || !names_any;
}

struct stint_error *syscall_choice_check(const struct syscall_choice *choice, const struct syscall_table *table)
{
	for (size_t i = 0; i < CALL_NUMBERS; i++)
		if (syscall_is_chosen(choice, &table->calls[i]))
			return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "-e leaves no system call of that machine"),
			  "Name others, or give --no-syscalls to trace only events.");
}

void syscall_choice_release(struct syscall_choice *choice)
{
	FOR_EACH(pattern, &choice->patterns)
		free(pattern->glob);
	VECTOR_RELEASE(&choice->patterns);
}
