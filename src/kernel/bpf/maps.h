// What the owners of BPF programs do with their maps, which are given by descriptor.
#pragma once

#include "kernel/rings.h"

/// These two leave errno for the caller. The second gives NULL if it fails.
MUST_USE bool map_put(int map, int32_t key, int32_t value);
void *map_share(int map, size_t bytes);

/// MEMORY may be NULL.
void map_unshare(void *memory, size_t bytes);

/// Opens a bpf-output event whose samples are as ATTR says, and puts it in an array of events. The ring is smaller than
/// BYTES if locked memory is short. RING may be NULL for want of memory; after an error too it must be closed.
MUST_USE struct stint_error *output_ring_open(struct perf_event_attr attr, int cpu, size_t bytes, int map,
					      struct ring *ring);
void output_ring_close(struct ring *ring);
