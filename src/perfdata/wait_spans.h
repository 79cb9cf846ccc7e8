// When the time passed that a sum of waits, or a running time, stands for.
//
// One or more records of spans come just before the record that they describe, and have its time and thread. They
// travel as RECORD_EVENT_TYPE. After the magic number come LEB128 numbers: the time, the tid, the count of spans, and
// how long before that time the first begins. Each span is then its distance from the end of the last, its length, and
// how much of that was not its own. Then come the numbers of waits in the spans, which older files lack.
#pragma once

#include "perfdata/waits.h"

/// "stintsp1"
#define WAIT_SPANS_MAGIC 0x317073746e697473ULL

enum {
	/// A wait this long has a span to itself.
	EXACT_WAIT_NS = NS_PER_MS,
	/// Shorter ones that begin within this time share a span.
	EPOCH_NS = 4 * NS_PER_MS,
	/// The recorder writes sums and running times about this often.
	WAIT_TICK_NS = 250 * NS_PER_MS,
};

/// From `start` up to `end`, over which `nanoseconds` are spread evenly. Only the ratios of those count.
struct time_span {
	uint64_t start, end, nanoseconds;
	/// How many waits it holds, the last of which ends with it; or 0 if that is not known.
	uint64_t count;
};

/// In order, and without overlaps.
struct time_spans {
	VECTOR_OF(struct time_span);
};

/// Adds a span that is no earlier than the last, or with JOINS extends that. False if there is no memory.
MUST_USE bool spans_add(struct time_spans *spans, struct time_span span, bool joins);

void encode_spans(struct text *out, uint64_t time, int32_t tid, const struct time_spans *spans);

struct spans_record {
	uint64_t time, start, count;
	int32_t tid;
	struct cursor rest;
};

/// Also false for a RECORD_EVENT_TYPE of another kind.
MUST_USE bool decode_spans(const uint8_t *record, struct spans_record *out);

/// Appends those of its spans that are whole and in order. False if there is no memory.
MUST_USE bool spans_add_recorded(struct time_spans *spans, struct spans_record record);
