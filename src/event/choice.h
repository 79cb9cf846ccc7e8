// What flags do to a whole list of events.
#pragma once

#include "event/pmu.h"

/// From now on, a name that stands for events on several PMUs of one sort, cores or boxes, stands only for those on
/// the PMUs that PATTERN names. With CORES_ONLY it must be a kind of core, and may leave out cpu_.
MUST_USE struct stint_error *event_list_prefer_pmu(struct event_list *list, const char *pattern, bool cores_only);

/// Makes one group of the events from FIRST on, as braces would.
MUST_USE struct stint_error *event_list_group(struct event_list *list, size_t first);

/// Adds a copy of the first COUNT events, with groups and origins of its own.
MUST_USE struct stint_error *event_list_repeat(struct event_list *list, size_t count);
