// The one pass that must see samples in time order. It makes each self-contained, so that all that follows need not:
//
// - A sample that reads counters becomes one entry for each counter that moved, with the increase as its period.
// - A sample whose user frames were deferred waits for them, and then takes the place of the record that has them.
#pragma once

#include "perfdata/sample.h"
#include "stream/passes/completed.h"

struct last_reading {
	struct {
		uint64_t id;
		/// Inherited counters share an id, but count apart.
		uint32_t tid, event;
	} key;
	uint64_t value;
};

struct waiting_samples {
	int32_t key;
	/// Each owns a copy of its record.
	struct entries entries;
};

/// A zeroed one is ready.
struct completion {
	SET(struct last_reading) readings;
	SET(struct waiting_samples) waiting;
	struct completed done;
};

/// Whether any sample of the recording can need the pass.
bool completion_is_needed(const struct recording *recording);

/// Whether a sample can wait for its frames, perhaps until the end of the recording.
bool completion_may_wait(const struct recording *recording);

/// Replaces sorted ENTRIES, and sets `done.terms` to match. At the end of the recording, samples wait no longer.
MUST_USE struct stint_error *completion_run(struct completion *completion, const struct recording *recording,
					    struct entries *entries, bool at_end);

void completion_release(struct completion *completion);
