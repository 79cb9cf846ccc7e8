// What `stint calls` prints of a function, and the same for programs.
#pragma once

#include "profile/call_causes.h"
#include "render/overview/screen.h"

enum {
	SLOWEST_CALLS_LISTED = 3
};

void text_calls(struct text *out, const struct call_causes *causes, const struct screen_style *style);

/// Tells of the calls that have no time, and of a cost that distorts the rest.
void note_call_caveats(const struct logged_function *function, const struct notes *notes);

/// One object on one line. docs/tracing.md describes it.
void text_calls_json(struct text *out, const struct call_causes *causes, size_t count, const char *recording,
		     const struct strings *notes);
