// What the tests of event syntax share.
#pragma once

#include "event/event.h"
#include "unit.h"

/// Gives the first event that the text added.
static inline struct event *parse(struct event_list *list, const char *text, size_t count)
{
	size_t before = list->count;
	assert_ok(event_list_parse(list, text));
	assert_int_equal(list->count - before, count);
	return &list->items[before];
}

/// CARET is as the user would see it under TEXT. WORDS are in the message or the cure.
static inline void assert_mistake(struct event_list *list, const char *text, const char *caret, const char *words)
{
	size_t before = list->count, column = 0;
	OWNED(stint_error) error = event_list_parse(list, text);
	if (!error) {
		fail_msg("'%s' was taken", text);
		return;
	}
	if (!strstr(stint_error_message(error), words) && !strstr(stint_error_cure(error) ?: "", words))
		fail_msg("'%s. %s' lacks '%s'", stint_error_message(error), stint_error_cure(error) ?: "", words);
	assert_string_equal(error_source(error, &column), text);
	assert_int_equal(column, strlen(caret) - 1);
	assert_int_equal(list->count, before);
}
