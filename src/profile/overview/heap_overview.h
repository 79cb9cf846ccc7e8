// The few figures of a recording that answer "why is it big". docs/heap.md tells what they mean.
#pragma once

#include "profile/overview/overview.h"
#include "stream/passes/heap_views.h"

struct heap_estimate {
	uint64_t bytes;
	/// 0 if it is exact.
	double variance;
};

/// How far the truth may be from it, in bytes. That holds 19 times in 20, or more often.
double heap_error(struct heap_estimate estimate);

struct heap_row {
	struct short_path path;
	struct heap_estimate estimate;
};

struct heap_rows {
	VECTOR_OF(struct heap_row);
};

/// A zeroed one is empty. It owns its names. Each list has the largest first.
struct heap_overview {
	/// When the peak was, from the start of the recording.
	uint64_t elapsed_ns, peak_ns;
	/// The most that was seen.
	uint64_t resident;
	/// These two are by enum heap_part.
	struct heap_estimate totals[HEAP_FIRST_STEP];
	struct heap_rows sites[HEAP_FIRST_STEP];
	/// In bytes a second.
	struct heap_rows growing;
	struct strings names;
};

/// Reads the rest of a stream in heap_parts_view. Paths get the room for running.
MUST_USE struct stint_error *heap_overview_build(struct stream *stream, const struct filter *filter,
						 struct path_room room, struct heap_overview *overview);
void heap_overview_release(struct heap_overview *overview);
