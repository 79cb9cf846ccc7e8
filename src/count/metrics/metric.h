// Metrics: named formulas over events. Some are built in, and the makers' tables add theirs.
#pragma once

#include "event/cpu_model.h"

enum metric_input_kind {
	/// An event of the metric's kind of core. Its `terms` stand between the slashes.
	INPUT_CORE_EVENT,
	/// Any other event. Its `terms` are as for -e. The boxes of an uncore PMU are summed.
	INPUT_EVENT,
	INPUT_EVENT_OF_ONE_BOX,
	/// Seconds on a CPU, or on the metric's kind of core.
	INPUT_CPU_TIME,
	/// The time that passed: in seconds, in milliseconds and in ticks of the TSC.
	INPUT_SECONDS,
	INPUT_MILLISECONDS,
	INPUT_TICKS,
	/// A number, or a fact about the machine by Intel's name for it.
	INPUT_CONSTANT,
	/// An event that must be counted in a way that we lack.
	INPUT_LACKING,
};

/// What a name in a formula stands for.
struct metric_input {
	const char *alias;
	/// As it is shown. Without `terms`, it serves as those too.
	const char *name, *terms;
	enum metric_input_kind kind;
	/// Such as "u", or NULL.
	const char *modifiers;
};

struct metric {
	const char *name, *unit;
	/// With semicolons between them.
	const char *groups;
	const char *meaning, *formula;
	/// Its depth in the top-down tree, from 1, or 0 if it is not in that.
	unsigned level;
	const char *parent;
	/// The terms of the event whose samples show where it happens, or NULL.
	const char *locator;
	/// They end with a NULL alias.
	const struct metric_input *inputs;
	/// The kind of core that it is of, or NULL for any.
	const struct pmu *pmu;
};

/// A zeroed one is empty. Its strings belong to the event list that it was filled from.
struct metric_table {
	VECTOR_OF(struct metric);
};

/// Adds those that any CPU has.
MUST_USE struct stint_error *metrics_add_generic(struct metric_table *table);

/// Adds those that are built in for each kind of core, and then those of the tables that the list uses.
MUST_USE struct stint_error *metrics_add_specific(struct metric_table *table, struct event_list *list);

/// Whether WORD is its name or one of its groups, in any case.
bool metric_is_called(const struct metric *metric, const char *word);

/// NULL if the formula's name is none of its inputs.
const struct metric_input *metric_input_of(const struct metric *metric, const char *alias);

// The rest is private to this folder.

/// It takes the place of one with the same name and PMU.
MUST_USE struct stint_error *metric_table_put(struct metric_table *table, struct metric metric);

/// METRICS end with a NULL name. They get the INPUTS and the PMU.
MUST_USE struct stint_error *metric_table_put_all(struct metric_table *table, const struct metric *metrics,
						  const struct metric_input *inputs, const struct pmu *pmu);

MUST_USE struct stint_error *add_intel_metrics(struct metric_table *table, const struct pmu *pmu,
					       const struct cpu_model *cpu);
MUST_USE struct stint_error *add_amd_metrics(struct metric_table *table, const struct pmu *pmu,
					     const struct cpu_model *cpu);
MUST_USE struct stint_error *add_arm_metrics(struct metric_table *table, const struct pmu *pmu,
					     const struct cpu_model *cpu);
MUST_USE struct stint_error *add_published_metrics(struct metric_table *table, struct arena *arena,
						   const struct metric_file *file, const struct pmu *pmu);
