// The grammar of -e:
//
//     list   = item {"," item}
//     item   = phrase | [NAME] "{" phrase {"," phrase} "}" [":" MODIFIERS]
//     phrase = WORD ["/" TERMS "/" [":"] [MODIFIERS]]
#include "base/text.h"
#include "base/words.h"
#include "event/syntax.h"

#include <ctype.h>

#define SPACES " \t\r\n"
#define WORD_ENDS ",/{}" SPACES

struct scanner {
	struct event_list *list;
	const char *source;
	size_t at;
};

struct stint_error *syntax_error(const char *source, size_t column, const char *format, ...)
{
	SCOPED(text) message = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_vformat(&message, format, arguments);
	va_end(arguments);
	return error_point_at(error_new(STINT_ERROR_USAGE, "%s", text_string(&message)), source, column);
}

static void skip_spaces(struct scanner *scanner)
{
	scanner->at += strspn(scanner->source + scanner->at, SPACES);
}

static void skip_word(struct scanner *scanner)
{
	scanner->at += strcspn(scanner->source + scanner->at, WORD_ENDS);
}

static bool take(struct scanner *scanner, char sign)
{
	bool found = scanner->source[scanner->at] == sign;
	scanner->at += found;
	return found;
}

static struct stint_error *copy_since(struct scanner *scanner, size_t start, const char **copy)
{
	TRY_ALLOC(*copy = arena_string(&scanner->list->arena, scanner->source + start, scanner->at - start));
	return NULL;
}

/// Reads on from the opening slash.
static struct stint_error *scan_terms(struct scanner *scanner, struct phrase *phrase)
{
	size_t start = scanner->at;
	for (bool quoted = false; quoted || scanner->source[scanner->at] != '/'; scanner->at++) {
		if (!scanner->source[scanner->at])
			return syntax_error(scanner->source, scanner->at, "the closing %s is missing",
					    quoted ? "quote" : "slash");
		quoted ^= scanner->source[scanner->at] == '\'';
	}
	TRY(copy_since(scanner, start, &phrase->term_text));
	TRY(terms_split(&scanner->list->arena, scanner->source, start, scanner->at - start, &phrase->terms));
	scanner->at++;
	bool has_colon = take(scanner, ':');
	phrase->modifiers_column = scanner->at;
	skip_word(scanner);
	if (has_colon || scanner->at > phrase->modifiers_column)
		TRY(copy_since(scanner, phrase->modifiers_column, &phrase->modifiers));
	return NULL;
}

static void phrase_release(struct phrase *phrase)
{
	VECTOR_RELEASE(&phrase->terms);
}

static struct stint_error *scan_phrase(struct scanner *scanner)
{
	struct event_list *list = scanner->list;
	skip_spaces(scanner);
	SCOPED(phrase) phrase = { .list = list, .source = scanner->source, .column = scanner->at };
	skip_word(scanner);
	const char *next = scanner->source + scanner->at;
	if (*next == '{')
		return syntax_error(scanner->source, scanner->at, "a group cannot hold a group");
	if (scanner->at == phrase.column)
		return syntax_error(scanner->source, scanner->at, "an event is missing");
	// A breakpoint's length follows a slash too.
	if (starts_with(scanner->source + phrase.column, "mem:") && *next == '/' && isdigit((unsigned char)next[1])) {
		scanner->at++;
		skip_word(scanner);
	}
	TRY(copy_since(scanner, phrase.column, &phrase.word));
	if (take(scanner, '/'))
		TRY(scan_terms(scanner, &phrase));
	TRY(copy_since(scanner, phrase.column, &phrase.typed));
	skip_spaces(scanner);

	size_t first = list->count;
	TRY(phrase_resolve(&phrase));
	if (phrase.modifiers)
		TRY(modifiers_apply(list, first, false, scanner->source, phrase.modifiers_column, phrase.modifiers));
	return NULL;
}

static struct stint_error *scan_item(struct scanner *scanner)
{
	skip_spaces(scanner);
	size_t start = scanner->at, first = scanner->list->count;
	skip_word(scanner);
	if (scanner->source[scanner->at] != '{') {
		scanner->at = start;
		return scan_phrase(scanner);
	}
	const char *name = NULL, *typed, *modifiers;
	if (scanner->at > start)
		TRY(copy_since(scanner, start, &name));
	scanner->at++;
	do
		TRY(scan_phrase(scanner));
	while (take(scanner, ','));
	if (!take(scanner, '}'))
		return syntax_error(scanner->source, scanner->at, "a comma or the closing brace is missing");
	TRY(copy_since(scanner, start, &typed));
	TRY(group_form(scanner->list, first, name, typed));
	if (take(scanner, ':')) {
		size_t column = scanner->at;
		skip_word(scanner);
		TRY(copy_since(scanner, column, &modifiers));
		TRY(modifiers_apply(scanner->list, first, true, scanner->source, column, modifiers));
	}
	skip_spaces(scanner);
	return NULL;
}

static struct stint_error *scan_list(struct scanner *scanner)
{
	do
		TRY(scan_item(scanner));
	while (take(scanner, ','));
	char next = scanner->source[scanner->at];
	if (next)
		return syntax_error(scanner->source, scanner->at, "%s",
				    next == '}' ? "this brace closes nothing" : "a comma is missing");
	return NULL;
}

struct stint_error *event_list_parse(struct event_list *list, const char *text)
{
	size_t first = list->count;
	struct stint_error *error = scan_list(&(struct scanner){ .list = list, .source = text });
	if (error) {
		list->count = first;
		return error;
	}
	list->latest = first;
	for (struct event *event = list->items + first; event < list->items + list->count; event++) {
		event->only_in_kernel |=
			event_counts_switches(event) || attr_is_software(&event->attr, PERF_COUNT_SW_CGROUP_SWITCHES);
		if (event_is_clock(event)) {
			event->scale = 1.0 / NS_PER_MS;
			event->unit = "msec";
		}
	}
	return NULL;
}

struct stint_error *event_list_filter(struct event_list *list, const char *filter)
{
	bool used = false;
	for (size_t index = list->latest; index < list->count; index++) {
		struct event *event = &list->items[index];
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		event->filter = event->filter ? arena_format(&list->arena, "(%s) && (%s)", event->filter, filter)
					      : arena_format(&list->arena, "%s", filter);
		TRY_ALLOC(event->filter);
		used = true;
	}
	if (!used)
		return error_cure(error_new(STINT_ERROR_USAGE, "a filter must follow a -e that names a tracepoint"),
				  "For example: -e sched:sched_switch --filter 'prev_state == 0'.");
	return NULL;
}

struct stint_error *event_list_mark(struct event_list *list, struct event *event, const char *letters)
{
	const char *colon = strrchr(event->name, ':');
	bool joins = colon && modifiers_are_valid(colon + 1);
	const char *slash = strrchr(event->name, '/');
	joins |= slash && (!slash[1] || modifiers_are_valid(slash + 1));
	const char *name = arena_format(&list->arena, "%s%s%s", event->name, joins ? "" : ":", letters);
	TRY_ALLOC(name);
	event->name = name;
	return NULL;
}

bool event_list_is_hybrid(struct event_list *list)
{
	// Whatever is wrong with sysfs is reported when an event needs it.
	stint_error_free(pmus_load(list));
	return list->pmus && list->pmus->core_count > 1;
}

void event_list_release(struct event_list *list)
{
	VECTOR_RELEASE(list);
	arena_release(&list->arena);
	*list = (struct event_list){ 0 };
}
