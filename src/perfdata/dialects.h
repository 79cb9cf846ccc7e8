// What other recorders put among the records: simpleperf's and hiperf's own types, and the header records of a perf
// that ChromiumOS patched.
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

/// A zeroed one is ready.
struct dialects {
	/// The pieces so far of a record that simpleperf split.
	struct text split;
	bool in_chromium_header;
};

/// Whether a record, with only its header in our byte order, belongs to a dialect. If so, it is taken in, and means
/// nothing to anyone else.
MUST_USE struct stint_error *dialects_claim(struct dialects *dialects, struct recording *recording,
					    const uint8_t *record, uint64_t offset, bool *claimed);

void dialects_release(struct dialects *dialects);
