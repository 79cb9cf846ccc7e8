// The timed calls of a recording, which of them are slow, and when each thread was in one. They are all held in memory.
#pragma once

#include "base/set.h"
#include "perfdata/calls.h"
#include "perfdata/reader.h"

struct logged_function {
	struct timed_function described;
	struct call_totals totals;
	/// From the shortest.
	struct timed_calls calls;
	uint64_t total_ns;
	/// From the start of the first to the end of the last.
	uint64_t elapsed_ns;
};

/// A zeroed one is empty.
struct call_log {
	VECTOR_OF(struct logged_function);
	struct arena names;
};

/// Reads the rest of a recording. It fails if no function was timed in it.
MUST_USE struct stint_error *call_log_read(struct reader *reader, struct call_log *log);
void call_log_release(struct call_log *log);

/// The error has the names that there are.
MUST_USE struct stint_error *call_log_require(const struct call_log *log, const char *name);

/// By the nearest rank. There must be a call.
uint64_t calls_percentile_ns(const struct logged_function *function, unsigned percent);

/// How many calls come before the first that took NANOSECONDS or more.
size_t calls_shorter_than(const struct logged_function *function, uint64_t nanoseconds);

/// Which calls a view keeps to. A zeroed one has the defaults.
struct call_choice {
	/// NULL for all.
	const char *function;
	/// A call that takes this long is slow. With 0, those of the slowest hundredth are that take twice the median
	/// and a tenth of that hundredth's mean.
	uint64_t slow_ns;
	/// Unless NULL, the recording's, which then need not be read again. With `only`, just that function of it.
	const struct call_log *log;
	const struct logged_function *only;
};

/// How many calls come before the first slow one.
size_t calls_ordinary(const struct logged_function *function, const struct call_choice *choice);

/// When threads were in the chosen calls. A call that moved to another thread is left out. A zeroed one is empty.
struct call_spans {
	/// By thread and time, without overlaps: a call within another is part of that one's span.
	struct timed_calls calls;
	uint64_t total_ns;
};

MUST_USE struct stint_error *call_spans_gather(const struct call_choice *choice, bool only_slow,
					       struct call_spans *spans);
void call_spans_release(struct call_spans *spans);

/// The index of the first span that is a later thread's, or that is this one's and ends after TIME.
size_t call_spans_search(const struct call_spans *spans, int32_t tid, uint64_t time);
