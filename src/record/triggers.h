// The events of --switch-output-event. They are opened on the recording's target, beside it and not in it.
#pragma once

#include "kernel/rings.h"

/// A zeroed one has none.
struct triggers {
	struct counters *counters;
	struct rings rings;
	/// Readable when one may have happened. It is open only if there are counters.
	int fd;
	struct text spare;
};

/// They count from the command's exec, or else at once. EVENTS must outlive them. Release them even after an error.
MUST_USE struct stint_error *triggers_open(struct triggers *triggers, struct event_list *events, struct target *target,
					   const struct notes *notes);

/// Whether any has happened since the last call.
bool triggers_take(struct triggers *triggers);

static inline int triggers_fd(const struct triggers *triggers)
{
	return triggers->counters ? triggers->fd : -1;
}

void triggers_release(struct triggers *triggers);
