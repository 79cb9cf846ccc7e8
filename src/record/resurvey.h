// After records of mappings, names or tasks were lost, each process that is sampled is described again from /proc.
#pragma once

#include "base/set.h"
#include "base/text.h"

#include <linux/perf_event.h>

/// A zeroed one has seen no loss.
struct resurvey {
	/// Those sampled since the latest survey began. The first `described` are done.
	SET(struct { int32_t key; }) processes;
	size_t described;
	/// On the monotonic clock, or 0.
	uint64_t begun_ns;
	/// Set it after a loss.
	bool is_due;
};

/// False if there is no memory.
static inline bool resurvey_see_sample(struct resurvey *resurvey, int32_t pid)
{
	return LIKELY(!resurvey->begun_ns) || pid <= 0 || SET_ADD(&resurvey->processes, pid);
}

/// Appends the records that are due. ATTR is that of the recording's first event.
MUST_USE struct stint_error *resurvey_encode(struct resurvey *resurvey, const struct perf_event_attr *attr,
					     bool data_mappings, struct text *out);

void resurvey_release(struct resurvey *resurvey);
