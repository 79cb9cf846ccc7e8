// How a recording holds frames that are only names, as the library's writer makes them.
//
// The one record from which stock perf takes a function's name is KSYMBOL, and it looks there only for the kernel's
// frames. So each name is announced at a made-up address of its own, and is stored in the kernel's mode. Such a
// recording has no real kernel: stint reads those addresses as a mapping that every process has, in the user's mode.
#pragma once

#include "perfdata/recording.h"

#define FIRST_NAMED_ADDRESS 0xffffa00000000000ULL
#define NAMED_BYTES BIT(40)

enum {
	BYTES_PER_NAMED_FUNCTION = 16
};

/// The writer describes an event that no recorder would open: enabled from the start, and with no tasks.
static inline bool has_named_frames(const struct perf_event_attr *attr)
{
	return attr->ksymbol && attr->sample_period == 1 && !attr->freq && !attr->task && !attr->disabled;
}

static inline bool is_named_address(uint64_t address)
{
	return address - FIRST_NAMED_ADDRESS < NAMED_BYTES;
}

static inline bool recording_has_named_frames(const struct recording *recording)
{
	const struct perf_event_attr *attr = &recording->events.items[0].attr;
	return recording->events.count == 1 && has_named_frames(attr) && attr->exclude_kernel;
}
