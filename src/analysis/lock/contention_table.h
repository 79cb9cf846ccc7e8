// The rows of `lock contention`, in perf's text or as JSON.
#pragma once

#include "analysis/analysis.h"
#include "analysis/lock/lock_types.h"

enum wait_measure {
	WAIT_TOTAL,
	WAIT_COUNT,
	WAIT_LONGEST,
	WAIT_SHORTEST,
	WAIT_AVERAGE,
	WAIT_MEASURES
};

struct wait_measures {
	enum wait_measure items[WAIT_MEASURES];
	size_t count;
};

struct lock_waits {
	/// A wait that did not end is counted, but not timed.
	uint64_t count, timed, total, longest, shortest;
};

static inline void lock_waits_time(struct lock_waits *waits, uint64_t ns)
{
	waits->shortest = waits->timed++ ? MIN(waits->shortest, ns) : ns;
	waits->longest = MAX(waits->longest, ns);
	waits->total += ns;
}

enum contention_rows {
	ROWS_OF_CALLERS,
	ROWS_OF_THREADS,
	ROWS_OF_LOCKS
};

struct contention_row {
	struct {
		/// A stack's address, a tid or a lock's address.
		uint64_t number;
		/// Of a caller's type.
		const char *name;
	} key;
	struct lock_waits waits;
	struct lock_type type;
	/// The thread's or the lock's, or NULL.
	const char *name;
	const struct call_stack *stack;
};

/// Zeroed, it is the default.
struct contention_style {
	enum contention_rows rows;
	enum wait_measure order;
	struct wait_measures fields;
	uint64_t most_rows;
	const char *separator;
};

flag_parser parse_wait_measure; ///< enum wait_measure
flag_parser parse_wait_measures; ///< struct wait_measures

/// Sorts the rows, and gives those that have a timed wait.
void give_contention(struct table_sink *tables, const struct contention_style *style, struct contention_row *rows,
		     size_t count);
