// Cuts a wait into the pieces that fall in ranges and slots of time, so that each gets exactly its part.
//
// A sum in a recording of version 1 has no spans, and is spread over the quarter of a second before it.
#pragma once

#include "base/ranges.h"
#include "perfdata/wait_spans.h"

struct path_visit {
	int32_t pid, tid;
	struct time_span span;
};

/// When the critical path was on each thread, in no order.
struct path_visits {
	VECTOR_OF(struct path_visit);
};

/// The stretches between two events: see switches.c.
struct event_switches {
	/// Names of events. Without the first, samples count from the start; without the second, to the end.
	const char *on, *off;
	/// The samples that switch count too.
	bool are_shown;
};

/// What a consumer tells apart. A zeroed one cuts nothing.
struct time_cuts {
	/// Unless NULL or empty, what lies outside these is dropped.
	const struct ranges *ranges;
	/// Unless 0, no piece crosses a multiple of this. With 1, each span is a piece.
	uint64_t slot_ns;
	/// But a piece that fills several slots stays one, in the last of them.
	bool joins_full_slots;
	/// Unless 0, the thread through whose time a view with an anchor goes.
	int32_t anchor;
	/// Unless NULL, such a view adds its way to this.
	struct path_visits *path;
	/// For a view of timed calls, those that it keeps to.
	const struct call_spans *calls;
	struct event_switches switches;
};

static inline bool cuts_anything(const struct time_cuts *cuts)
{
	return cuts->slot_ns || (cuts->ranges && cuts->ranges->count);
}

struct time_piece {
	/// Its last moment.
	uint64_t time;
	uint64_t nanoseconds;
	/// Its first.
	uint64_t since;
};

/// The owner fills in the first member of a zeroed one.
struct time_cutter {
	struct time_cuts cuts;
	/// The ranges in order and without overlaps, once they were needed.
	struct ranges ranges;
	VECTOR(struct time_piece) pieces;
};

/// Gives the ranges in order and without overlaps. There is at least one.
MUST_USE struct stint_error *time_cutter_ranges(struct time_cutter *cutter, const struct ranges **out);

/// Shares NANOSECONDS among the spans, and leaves what the cuts make of that in `pieces`.
MUST_USE struct stint_error *time_cutter_cut(struct time_cutter *cutter, const struct time_spans *spans,
					     uint64_t nanoseconds);

void time_cutter_release(struct time_cutter *cutter);
