// Counts as they are shown: scaled, summed by place, averaged over runs, and with their ratios.
#pragma once

#include "count/tally.h"

enum aggregation {
	BY_NOTHING,
	BY_CPU,
	BY_CORE,
	BY_DIE,
	BY_SOCKET,
	BY_NODE,
	BY_CLUSTER,
	BY_CACHE,
	BY_THREAD,
};

struct sheet_options {
	enum aggregation aggregation;
	/// Leave counts that were multiplexed as they are.
	bool unscaled;
	/// Sum the kinds of core of a hybrid CPU.
	bool merge_cores;
	/// With BY_CPU: an event with the term percore shows its core's sum on each of the core's CPUs.
	bool core_sum_on_each_cpu;
	/// With BY_THREAD: leave out the threads that counted nothing.
	bool hide_idle_threads;
	/// Keep each place's rows together, even for CPUs and threads.
	bool places_first;
	/// With BY_CACHE: its level, or 0 for the last.
	unsigned cache_level;
	/// These are shown instead of the ratios, unless it is NULL. The tally must be of the list that it was made
	/// for.
	const struct metric_plan *metrics;
};

/// The ids that do not apply are 0.
struct count_place {
	enum aggregation kind;
	/// A CPU, thread, node or socket; then a die; then a core, a cluster, or a cache's level and number.
	int ids[4];
};

/// A mean, and the sum of squared distances from it.
struct average {
	double mean, squares;
	uint32_t count;
};

enum ratio_style {
	RATIO_THREE_DECIMALS,
	RATIO_TWO_DECIMALS,
	RATIO_PERCENT,
};

struct ratio {
	/// NULL if the event has no ratio. Set even when the value is not known.
	const char *unit;
	bool known;
	/// Per second, and so shown with K, M or G.
	bool is_rate;
	enum ratio_style style;
	double value;
};

struct metric_value {
	const struct planned_metric *planned;
	/// NAN if it is not known.
	double value;
};

/// The largest loss of the first top-down level, and its largest part. Either may have no metric.
struct bottleneck {
	struct metric_value loss, part;
	/// The terms of the event to sample for it, or NULL.
	const char *locator;
};

struct count_row {
	struct row_key {
		/// The index in the tally of its event, or of the first of those that it sums.
		uint32_t event;
		struct count_place place;
	} key;
	/// How many CPUs or threads it sums, over all its events.
	uint32_t cells;
	/// Over the runs in which it counted, before the event's scale. It has not counted if there are none.
	struct average count;
	/// The time that its count stands for.
	struct average covered_ns;
	struct average enabled_ns, running_ns;
	struct ratio ratio;
	/// Those of the sheet's metrics that stand beside it.
	uint32_t first_metric, metric_count;
	/// The run that is being added.
	struct {
		double count, covered_ns, enabled_ns, running_ns;
		uint32_t cells;
	} sum;
};

/// Start with { .options = OPTIONS }. Add each run, finish once, and then only read it.
struct sheet {
	SET_OF(struct count_row);
	struct sheet_options options;
	struct average elapsed_ns;
	/// Names the events and threads.
	const struct tally *tally;
	VECTOR(struct metric_value) metrics;
	struct bottleneck bottleneck;
	/// Memory ran out while it was finished.
	bool failed;
};

enum count_span {
	SPAN_WHOLE,
	SPAN_LAST_INTERVAL,
};

/// Every run must have the same events. The last tally must outlive the sheet.
MUST_USE struct stint_error *sheet_add(struct sheet *sheet, const struct tally *tally, enum count_span span);

/// Finds the ratios or the metrics, and puts the rows in perf's order.
void sheet_finish(struct sheet *sheet);

void sheet_release(struct sheet *sheet);

static inline const struct tallied_event *row_event(const struct sheet *sheet, const struct count_row *row)
{
	return &sheet->tally->items[row->key.event];
}

/// Whether the event's name stands for other events too, on other PMUs.
bool event_has_twins(const struct tally *tally, size_t index);

/// The standard error of the mean; 0 for a single value.
double average_error(const struct average *average);
