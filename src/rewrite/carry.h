// Carries a recording's description of itself over to a new file, in a form that stock perf accepts.
#pragma once

#include "perfdata/recording.h"
#include "perfdata/writer.h"

struct written_events {
	VECTOR_OF(struct written_event);
};

/// Lists the recording's events, which must all have names.
MUST_USE struct stint_error *carry_list_events(const struct recording *recording, struct written_events *events);

/// Begins the file with those, which may have been changed or added to, and the formats of the recording's tracepoints.
MUST_USE struct stint_error *carry_begin(const struct recording *recording, const struct written_events *events,
					 struct writer *writer);

/// Sets one feature, unless it is among those that are written anew.
MUST_USE struct stint_error *carry_feature(const struct recording *recording, unsigned feature, struct writer *writer);

/// Sets the features that still hold for plain records in our byte order. CPUS is one more than the highest CPU that
/// a record names, or 0 if the records are yet to come.
MUST_USE struct stint_error *carry_features(const struct recording *recording, uint32_t cpus, struct writer *writer);
