// --heap with -p: puts probes on the allocators of processes that are running, and turns what those write into the
// messages that the preload would have sent.
#pragma once

#include "kernel/bpf/heap_tracer.h"
#include "record/instruments/heap/heap_lanes.h"
#include "record/instruments/heap/heap_tasks.h"
#include "record/layouts.h"

/// An operator new that calls malloc.
struct plain_new {
	int32_t pid;
	uint64_t start, size;
};

struct heap_probes {
	struct heap_tracer *tracer;
	/// Where the two events are among the layouts.
	size_t first_layout;
	VECTOR(struct plain_new) plain_news;
	/// Messages as a lane has them. Those that are not yet due move from one to the other.
	struct text queue, taken;
};

/// OPENED is the dummy that holds the event's place. PROBES starts zeroed, and must be released after an error too.
MUST_USE struct stint_error *heap_probes_open(struct heap_probes *probes, const struct target *target,
					      const struct perf_event_attr *opened, uint32_t most_copied,
					      struct event_layouts *layouts);

/// Tells TASKS what it finds of the programs.
MUST_USE struct stint_error *heap_probes_attach(struct heap_probes *probes, const struct target *target,
						struct heap_tasks *tasks);

/// Clears IS_KEPT if the record is one of theirs.
MUST_USE struct stint_error *heap_probes_see(struct heap_probes *probes, const struct event_layouts *layouts,
					     const uint8_t *record, bool *is_kept);

/// Adds the messages from before a time, in no order. They last until the next call.
MUST_USE struct stint_error *heap_probes_read(struct heap_probes *probes, uint64_t horizon, struct arrivals *arrivals);

void heap_probes_release(struct heap_probes *probes);
