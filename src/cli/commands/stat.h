// What the files of `stat` share: its flags, and where its counts go.
#pragma once

#include "cli/flags/values.h"
#include "count/counting.h"
#include "count/stat_file.h"
#include "perfdata/destination.h"
#include "render/stat/stat.h"

#include <locale.h>

/// How counts are shown, live or from a file.
struct stat_display_flags {
	struct sheet_options sheet;
	bool aggregation_given;
	const char *separator;
	bool json, only_ratios, summary, no_csv_summary, clear_screen, quiet;
	enum choice big_numbers;
	const char *path;
	bool append;
	/// 0 for standard error.
	unsigned log_fd;
	unsigned verbosity;
	/// The recording that the counts come from, or NULL.
	const char *source;
};

struct stat_flags {
	struct stat_display_flags display;
	struct count_options options;
	struct event_list events;
	unsigned detail, timeout_ms;
	bool no_events, table, force;
	/// The file of `stat record` or `stat report`; NULL without them.
	const char *data_path;
};

struct stat_output {
	const struct stat_display_flags *flags;
	struct stat_style style;
	int fd;
	/// What -o names.
	struct destination file;
	/// The user's, for text; otherwise 0.
	locale_t locale;
	bool begun;
	unsigned intervals;
};

/// What is shown with the whole counts.
struct stat_totals {
	const char *subject;
	const struct rusage *usage;
	const uint64_t *runs_ns;
};

/// Opens the file, if any, but leaves what it holds until stat_output_begin(). Release it after a failure too.
MUST_USE struct stint_error *stat_output_open(struct stat_output *output, const struct stat_display_flags *flags);
MUST_USE struct stint_error *stat_output_begin(struct stat_output *output);
MUST_USE struct stint_error *stat_output_interval(struct stat_output *output, const struct tally *tally);

/// Finishes the sheet. After intervals, it is shown only as their summary.
MUST_USE struct stint_error *stat_output_totals(struct stat_output *output, struct sheet *sheet,
						const struct stat_totals *totals);
void stat_output_release(struct stat_output *output);

/// COMMAND is empty if there is none.
MUST_USE struct stint_error *stat_run(struct stat_flags *flags, char **command, int *status);
MUST_USE struct stint_error *stat_report(struct stat_flags *flags);
