// Shows the kinds of core of a hybrid CPU as one event: the first twin takes the others' samples, and their common
// name.
#pragma once

#include "stream/census.h"
#include "stream/entries.h"

/// A zeroed one has joined nothing.
struct twins {
	/// For each event, the one that stands for it.
	VECTOR_OF(uint32_t);
	bool any;
};

/// Joins the events that are new since the last call. They must have names.
MUST_USE struct stint_error *twins_join_events(struct twins *twins, struct recording *recording);

void twins_join_samples(const struct twins *twins, struct entries *entries, struct census *census);
