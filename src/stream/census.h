// How many records of each kind a recording holds, and what it says was lost.
#pragma once

#include "base/set.h"
#include "perfdata/bookends.h"
#include "perfdata/reader.h"

struct event_census {
	uint64_t samples;
	/// From LOST_SAMPLES records, but for those that a filter dropped on purpose.
	uint64_t lost_samples;
	/// The sum of its READ records, which is how a counter that cannot sample leaves its total.
	uint64_t counted;
	bool was_read;
	/// Set once a loss has been met.
	bool is_wait;
};

/// The sum of a thread's READ records for one event, and the time of the first.
struct thread_count {
	struct {
		int32_t pid, tid;
		uint32_t event;
	} key;
	uint64_t value, time;
};

/// A zeroed one is empty.
struct census {
	uint64_t records, by_type[RECORD_TYPE_END];
	/// From LOST records. The final LOST_SAMPLES records count the same losses again, so the two never add up.
	uint64_t lost_records;
	uint64_t lost_samples;
	/// The times of the UNTHROTTLE records less those of the THROTTLE records: a length, if they are as many.
	uint64_t throttled_ns;
	struct bookends bookends;
	/// The command that the recorder started, or 0.
	int32_t command_pid;
	/// How many more of its threads have ended than it has started.
	int64_t command_exits;
	/// As long as the recording's events, once anything has been counted.
	VECTOR(struct event_census) events;
	SET(struct thread_count) thread_counts;
};

MUST_USE struct stint_error *census_count_slowly(struct census *census, const struct recording *recording,
						 const struct record *record);

MUST_USE static inline struct stint_error *census_count(struct census *census, const struct recording *recording,
							const struct record *record)
{
	if (UNLIKELY(record->type != PERF_RECORD_SAMPLE || record->event >= census->events.count))
		return census_count_slowly(census, recording, record);
	census->records++;
	census->by_type[PERF_RECORD_SAMPLE]++;
	census->events.items[record->event].samples++;
	return NULL;
}

/// Counts all that a reader has left.
MUST_USE struct stint_error *census_take(struct census *census, struct reader *reader);

/// The part of the samples that the kernel dropped, from 0 to 1: of the event that lost most, where that is known, or
/// else of all but the waits.
double census_lost_share(const struct census *census);

/// Whether the recorder started a command, and that got to its own end.
static inline bool census_command_ended(const struct census *census)
{
	return census->command_exits > 0 && !census->bookends.was_stopped;
}

void census_release(struct census *census);
