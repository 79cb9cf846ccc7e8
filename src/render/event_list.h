// A catalog of events, as `list` prints it.
#pragma once

#include "base/text.h"
#include "event/catalog.h"

enum list_format {
	LIST_NAMES_AND_KINDS,
	/// With what each event means, where that is known.
	LIST_DESCRIBED,
	/// Every name and alias on one line, for completion.
	LIST_WORDS,
	/// An array, with perf's keys.
	LIST_JSON,
};

/// The caller adds the brackets of JSON, and ends the line of words.
void render_event_list(const struct catalog *catalog, enum list_format format, bool with_encodings, struct text *out);

// The pieces, which the list of metrics has too. Each leaves out a text that is NULL.
void render_list_detail(const char *detail, struct text *out);
void render_list_word(const char *word, struct text *out);
void render_list_object(const char *const (*fields)[2], size_t count, struct text *out);
