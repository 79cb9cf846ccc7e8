// What a recording says of its machine and its making, as `--header` prints it.
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

/// With TOPOLOGY, the long sections are printed rather than mentioned.
void text_header(struct text *out, const struct recording *recording, bool topology);

/// What an attr's type, or a tracepoint's config, stood for on the recording's machine. May be NULL.
const char *attr_label(const struct recording *recording, const struct recorded_event *event);

/// "NAME{LEADER,MEMBER}"
void text_group(struct text *out, const struct recorded_event *leader);
