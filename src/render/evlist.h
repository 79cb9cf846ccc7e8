// `evlist`: the events of a recording, one a line.
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

struct evlist_style {
	bool attrs, frequency, trace_fields;
	/// A group on one line, and nothing but names.
	bool groups;
};

void text_evlist(struct text *out, const struct recording *recording, struct evlist_style style);
