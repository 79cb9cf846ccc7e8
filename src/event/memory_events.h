// The events that sample accesses to memory, chosen by what the PMUs say of themselves and not by a CPU's model.
//
// - A core's PMU with the aliases mem-loads and mem-stores has them as two events, as on Intel. A hybrid CPU has a pair
//   for each kind of core. Where there is a mem-loads-aux, as from Sapphire Rapids on, the loads tell their source only
//   in a group that it leads.
// - AMD's ibs_op samples operations of every kind, and cannot be told to take loads or stores alone.
#pragma once

#include "base/text.h"
#include "event/event.h"

struct memory_request {
	bool loads, stores;
	/// Only loads that take so many cycles. 0 leaves it to the PMU's usual one.
	unsigned least_latency;
	/// User space or the kernel will be left out.
	bool is_one_side;
	const struct notes *notes;
};

/// Adds them to the list. Fails, saying why, on a machine that has none.
MUST_USE struct stint_error *memory_events_add(struct event_list *list, const struct memory_request *request);

/// Whether NAME is one of perf's names for them, which then adds to what REQUEST asks for.
bool memory_events_named(const char *name, struct memory_request *request);

/// A line for each name that this machine has, with its events if VERBOSE.
MUST_USE struct stint_error *text_memory_events(struct text *out, struct event_list *list, bool verbose);
