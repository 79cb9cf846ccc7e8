// What the files of `stat` share: its flags, and where its counts go.
#pragma once

#include "cli/flags/values.h"
#include "count/stat_file.h"
#include "kernel/target.h"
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
	struct target_options target;
	struct event_list events;
	/// How many of the events the user named.
	size_t typed_events;
	unsigned detail, runs, interval_ms, interval_count, timeout_ms;
	/// -1 waits for a command on the control channel.
	int delay_ms;
	bool no_events, no_inherit, only_user, only_kernel, sync, table, force;
	const char *before, *after, *control;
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

/// COMMAND is empty if there is none. COMMAND_LINE is for `stat record`.
MUST_USE struct stint_error *stat_run(struct stat_flags *flags, char **command, char **command_line, int *status);
MUST_USE struct stint_error *stat_report(struct stat_flags *flags);
