// The two forms of an allocation's sample: with a copy of the stack for the backlog, and as the file has it.
#pragma once

#include "record/instruments/heap/heap_lanes.h"
#include "record/layouts.h"

/// The kernel's ids count up from 1.
#define HEAP_COPY_ID (UINT64_MAX - 0x4ea9)

/// OPENED is the dummy that holds the event's place.
struct perf_event_attr heap_copy_attr(const struct perf_event_attr *opened);
struct perf_event_attr heap_stored_attr(const struct perf_event_attr *opened);

void encode_heap_copy(struct text *out, const struct heap_arrival *arrival, uint64_t weight, uint64_t time);

/// Appends a round in which the unwound copies have become samples of the event with this ID. Their chains begin at
/// the code that asked for the memory.
void store_heap_samples(const struct text *round, const struct event_layouts *layouts, uint64_t id, struct text *out);
