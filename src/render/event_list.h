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

void render_event_list(const struct catalog *catalog, enum list_format format, bool with_encodings, struct text *out);
