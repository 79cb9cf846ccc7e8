// What the files of `stat` share: its flags, and where its counts go.
#pragma once

#include "cli/flags/values.h"
#include "count/counting.h"
#include "count/metrics/plan.h"
#include "count/stat_file.h"
#include "perfdata/destination.h"
#include "render/stat/stat.h"

#include <locale.h>

/// How counts are shown, live or from a file.
struct stat_display_flags {
	struct sheet_options sheet;
	bool aggregation_given;
	const char *separator;
	bool json, summary, no_csv_summary, clear_screen, quiet;
	enum choice big_numbers, only_ratios;
	const char *path;
	bool append;
	/// 0 for standard error.
	unsigned log_fd;
	unsigned verbosity;
	/// The recording that the counts come from, or NULL.
	const char *source;
};

/// What to count, as it was typed. It is made into events only when every flag is known.
struct stat_event_flags {
	/// Each -e and --filter.
	VECTOR(struct typed_text {
		const char *text;
		bool is_filter;
	}) uses;
	struct word_list metrics, each_cgroup;
	const char *tables, *core_kind, *pmu;
	unsigned detail;
	/// Of --topdown; 0 if it was not given.
	unsigned levels;
	bool top_down, transactions, no_groups, no_merging, one_group;
};

struct stat_flags {
	struct stat_display_flags display;
	struct count_options options;
	struct stat_event_flags asked;
	struct event_list events;
	struct metric_plan metrics;
	unsigned timeout_ms;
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
	/// NULL for the counts of a file.
	const struct count_options *counting;
};

/// Opens the file, if any, but leaves what it holds until stat_output_begin(). Release it after a failure too.
MUST_USE struct stint_error *stat_output_open(struct stat_output *output, const struct stat_display_flags *flags);
MUST_USE struct stint_error *stat_output_begin(struct stat_output *output);
MUST_USE struct stint_error *stat_output_interval(struct stat_output *output, const struct tally *tally);

/// Finishes the sheet. After intervals, it is shown only as their summary.
MUST_USE struct stint_error *stat_output_totals(struct stat_output *output, struct sheet *sheet,
						const struct stat_totals *totals);
void stat_output_release(struct stat_output *output);

/// The events of -e come first, since they may decide the target. The rest depend on it.
MUST_USE struct stint_error *stat_add_typed_events(struct stat_flags *flags);
MUST_USE struct stint_error *stat_add_other_events(struct stat_flags *flags, bool for_cpus);

static inline bool asks_for_metrics(const struct stat_event_flags *asked)
{
	return asked->metrics.count || asked->top_down || asked->transactions;
}

/// COMMAND is empty if there is none.
MUST_USE struct stint_error *stat_run(struct stat_flags *flags, char **command, int *status);
MUST_USE struct stint_error *stat_report(struct stat_flags *flags);
