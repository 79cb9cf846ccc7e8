// The metrics that a run shows, each bound to the events of the list that it is worked out from.
#pragma once

#include "count/metrics/formula.h"
#include "count/metrics/metric.h"

#define NO_EVENT UINT32_MAX

/// What one of a formula's names is worth: `factor`, times the sum of its events or the seconds that passed, if any.
struct metric_operand {
	double factor;
	uint32_t first, count;
	bool is_time;
};

struct planned_metric {
	struct metric metric;
	/// Its unit and its name, as perf shows them.
	const char *label;
	/// On a hybrid CPU, the PMU that it is of. Otherwise NULL.
	const char *kind;
	/// Why it cannot be counted here, or NULL. It is shown all the same, without a value.
	const char *failure;
	struct formula formula;
	struct metric_operand *operands;
	/// Room for the operands' values.
	double *values;
	/// The event beside whose count it is shown.
	uint32_t carrier;
	/// Its events do not fit the counters at once.
	bool is_split;
};

/// A zeroed one is empty. Its strings belong to the event list.
struct metric_plan {
	VECTOR_OF(struct planned_metric);
	/// On a hybrid CPU, for each event of the list: the clock that runs while its task is on its kind of core, or
	/// NO_EVENT. The rest of the time must not be made up for by scaling.
	VECTOR(uint32_t) clocks;
	/// The largest bottleneck is wanted.
	bool is_top_down;
};

struct metric_request {
	/// The names of metrics and of groups.
	char *const *words;
	size_t word_count;
	/// So many levels of the top-down tree.
	unsigned levels;
	bool no_groups, no_merging, only_user, only_kernel;
	/// The target is CPUs, not tasks; counts are shown by place; and that place is a socket.
	bool for_cpus, by_place, by_socket;
};

/// Adds the metrics of the table that are asked for, and their events to the list. If none can be counted, that is an
/// error. It may be called again, for another cgroup.
MUST_USE struct stint_error *metric_plan_add(struct metric_plan *plan, const struct metric_table *table,
					     const struct metric_request *request, struct event_list *list);

/// Says which metrics cannot be counted and why, and which are split.
void metric_plan_explain(const struct metric_plan *plan, const struct notes *notes, enum note_level level);

void metric_plan_release(struct metric_plan *plan);
