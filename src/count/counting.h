// Counts live, from holding the command to the last reading, as often as asked.
#pragma once

#include "count/sheet.h"
#include "kernel/measurement.h"

struct count_options {
	struct target_options target;
	/// It has one change at most, and its end counts from that.
	struct schedule schedule;
	/// The workload, and our own command line for the file. Each ends with NULL; the first may be empty.
	char *const *command, *const *command_line;
	/// As for control_open(), or NULL.
	const char *control;
	/// The file that keeps the counts, or NULL. "-" is standard output.
	const char *path;

	/// So many runs are averaged. With 0, single runs follow one another until they are stopped.
	unsigned runs;
	/// 0 for no intervals, and for no limit to their number.
	unsigned interval_ms, interval_count;
	/// Shell commands that run, uncounted, before and after each run, or NULL.
	const char *before, *after;
	bool sync, no_inherit, only_user, only_kernel, visits_cpus;
	struct sheet_options sheet;

	/// How many of the events the user named.
	size_t typed_events;
	/// A person reads the counts, and is told why one is missing. A program looks for <not supported>.
	bool for_people;
	bool show_opens;
	const struct notes *notes;
};

struct count_totals {
	struct sheet *sheet;
	enum target_kind target;
	/// Of the last run's command, if that was the target and has ended; or NULL.
	const struct rusage *usage;
	/// How long each run took.
	const uint64_t *runs_ns;
};

/// Where the counts go.
struct count_sink {
	/// Comes once each run has started.
	struct stint_error *(*begin)(void *context);
	struct stint_error *(*take_interval)(void *context, const struct tally *tally);
	/// It may finish the sheet.
	struct stint_error *(*take_totals)(void *context, const struct count_totals *totals);
	void *context;
};

/// WAIT_STATUS is the last command's. As in perf, a timeout shows in it, and an end that was asked for in any other way
/// does not.
MUST_USE struct stint_error *count_events(struct event_list *events, const struct count_options *options,
					  const struct measurement_host *host, const struct count_sink *sink,
					  int *wait_status);
