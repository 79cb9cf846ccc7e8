// The markers that -e names as sdt_PROVIDER:NAME, made into probes for the length of one run.
//
// Only a named probe has arguments and follows a fork. Each run has a group of its own, stint_PID, so that runs do not
// meet. What a killed run leaves is off, and the next run deletes it.
#pragma once

#include "event/event.h"
#include "probe/definition.h"

/// A zeroed one is empty.
struct marker_events {
	const char *tracefs;
	struct probe_definitions added;
};

/// Makes tracepoints of the list's markers. They are looked for in the files of COMMAND and of the processes PIDS, and
/// failing that in those that the build-id cache knows. Each of the three may be NULL.
MUST_USE struct stint_error *marker_events_define(struct marker_events *markers, struct event_list *events,
						  char *const *command, const char *pids, const char *cache);

/// The events must be closed by now, and their list must still be there. It may be called again.
void marker_events_release(struct marker_events *markers);
