// Counts as `perf stat` prints them: for people, between separators, or as JSON.
//
// Numbers follow the calling thread's locale, which must be "C" for all but STAT_TEXT.
#pragma once

#include "base/text.h"
#include "count/sheet.h"

#include <sys/resource.h>

enum stat_format {
	STAT_TEXT,
	STAT_CSV,
	STAT_JSON,
};

struct stat_style {
	enum stat_format format;
	const char *separator;
	/// STAT_TEXT: group digits, if the locale does.
	bool big_numbers;
	/// Show the ratios or the metrics alone, one line for each place. The sheet must have `places_first`.
	bool only_ratios;
};

/// What stands before each row.
enum stat_stamp {
	STAMP_NONE,
	/// The time at which the interval ended.
	STAMP_TIME,
	/// STAT_CSV: the word summary.
	STAMP_SUMMARY,
};

/// The names of the columns, where the style has any.
void stat_render_heading(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
			 struct text *out);
void stat_render_rows(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
		      struct text *out);

/// The three below are for STAT_TEXT. SUBJECT says what was counted, with its quotes.
void stat_render_title(const struct sheet *sheet, const char *subject, struct text *out);

/// USAGE may be NULL. If RUNS_NS is not, it has the time of each run, for a table.
void stat_render_times(const struct sheet *sheet, const struct rusage *usage, const uint64_t *runs_ns,
		       struct text *out);

/// One sentence on the bottleneck, which the sheet must have. TARGET has the words that make `record` measure the
/// same, each after a space.
void stat_render_bottleneck(const struct sheet *sheet, const char *target, struct text *out);
