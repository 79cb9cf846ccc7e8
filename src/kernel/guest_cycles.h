// What KVM tells, through debugfs, of the cycle counters of its guests. Only root may look.
#pragma once

#include "base/set.h"
#include "perfdata/clocks.h"

struct watched_guest {
	uint64_t key;
	struct guest_cycles cycles;
};

/// A zeroed one has seen nothing.
struct guest_watch {
	SET_OF(struct watched_guest);
};

/// Appends a record for each guest that is new, or whose counter has been set since the last call.
MUST_USE struct stint_error *guest_watch_encode(struct guest_watch *watch, struct text *out);
