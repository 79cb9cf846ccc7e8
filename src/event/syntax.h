// One event of a -e, cut into its parts, and the steps that turn those into events. Private to this folder.
#pragma once

#include "event/pmu.h"

/// Columns count bytes from the start of the -e text.
struct term {
	const char *name;
	/// NULL if there was no equals sign.
	const char *value;
	size_t column, value_column;
};

struct terms {
	VECTOR_OF(struct term);
};

/// WORD/TERMS/MODIFIERS. Without slashes, the modifiers are still part of the word, since only its meaning tells
/// cycles:u from sched:sched_switch.
struct phrase {
	struct event_list *list;
	const char *source;
	/// The whole phrase.
	const char *typed;
	const char *word;
	size_t column;
	/// What stands between the slashes, or NULL without them.
	const char *term_text;
	struct terms terms;
	const char *modifiers;
	size_t modifiers_column;
};

/// A usage error with a caret.
MAKES_ERROR PRINTF_LIKE(3, 4) struct stint_error *syntax_error(const char *source, size_t column, const char *format,
							       ...);

/// Cuts up the LENGTH bytes at COLUMN of SOURCE, which are terms between commas.
MUST_USE struct stint_error *terms_split(struct arena *arena, const char *source, size_t column, size_t length,
					 struct terms *terms);

/// Applies the phrase's terms. With a PMU, which is loaded, they may be its formats and name one of its events, unless
/// ALIAS has named one already.
MUST_USE struct stint_error *terms_apply(const struct phrase *phrase, const struct pmu *pmu, const char *alias,
					 struct event *event);

/// Adds every event that the phrase names, and cuts its modifiers from its word. It does not apply them.
MUST_USE struct stint_error *phrase_resolve(struct phrase *phrase);

bool modifiers_are_valid(const char *letters);

/// Adds modifiers to those that the events from FIRST on already have. IS_GROUP says that they follow a brace.
MUST_USE struct stint_error *modifiers_apply(struct event_list *list, size_t first, bool is_group, const char *source,
					     size_t column, const char *letters);

/// Makes the events from FIRST on a group, or several if their PMUs cannot share one. TYPED is for the note.
MUST_USE struct stint_error *group_form(struct event_list *list, size_t first, const char *name, const char *typed);
