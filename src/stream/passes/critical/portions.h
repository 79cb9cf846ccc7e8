// Shares the time that the path spends on each thread among that thread's records.
#pragma once

#include "stream/passes/critical/stretch.h"
#include "stream/passes/time_cuts.h"

/// The part of a record that is on the path.
struct portion {
	uint64_t start, end, nanoseconds;
	/// The record's next, which is later; counting from 1.
	uint32_t next;
	/// About how many waits it holds.
	uint32_t count : 31;
	/// It is not the record's own time, but running that no sample of the thread accounts for.
	bool is_unsampled : 1;
};

/// The owner fills in the first five members of a zeroed one.
struct portions {
	const struct path_threads *threads;
	/// In order and without overlaps. The rest of the path is left out.
	const struct ranges *ranges;
	/// The time between the samples of a clock, or 0 if they are of cycles.
	uint64_t clock_period_ns;
	bool samples_kernel;
	/// As in struct time_cuts.
	struct path_visits *path;

	VECTOR_OF(struct portion);
	/// For each record, counting from 1.
	uint32_t *firsts;
	size_t record_count;
	/// For each thread, until the end.
	struct tab *tabs;
	uint64_t total_ns;
};

MUST_USE struct stint_error *portions_begin(struct portions *portions, size_t record_count);

/// The path is on the thread from START to END, in this stretch. Each call is for an earlier time than the last.
MUST_USE struct stint_error *portions_charge(struct portions *portions, const struct path_thread *thread,
					     const struct stretch *stretch, uint64_t start, uint64_t end);

/// Afterwards the threads are no longer needed.
MUST_USE struct stint_error *portions_end(struct portions *portions);

static inline struct portion *portion_numbered(const struct portions *portions, uint32_t number)
{
	return number ? &portions->items[number - 1] : NULL;
}

static inline struct portion *portions_first(const struct portions *portions, size_t record)
{
	return portion_numbered(portions, record < portions->record_count ? portions->firsts[record] : 0);
}

void portions_release(struct portions *portions);
