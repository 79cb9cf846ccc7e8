// From the user's events and flags to the attrs that are opened. Nothing here opens one.
//
// One event, the tracker, carries the records of mappings, names and tasks. That is a dummy event, unless samples have
// no times or descriptors are scarce, and the first event would miss none.
#pragma once

#include "record/instruments/instruments.h"

struct plan {
	struct event *tracker;
	/// The tracker is a dummy, which stays on while the others are off.
	bool steady;
	/// The tracker is the last event, and perf would have none, as under --overwrite or --control. The file does
	/// not list it: its ids and its records go to the first event.
	bool unlisted;
	/// The copies of stacks are to be unwound while recording.
	bool unwinds;
};

/// Adds the default event to an empty list, and those of the instruments. Each event will take PLACES descriptors.
MUST_USE struct stint_error *plan_events(struct event_list *events, const struct record_options *options,
					 struct instruments *instruments, enum target_kind target, size_t places,
					 struct plan *plan);

/// Gives TO the bits by which FROM asks for a tracker's records.
void copy_tracking_bits(const struct perf_event_attr *from, struct perf_event_attr *to);
