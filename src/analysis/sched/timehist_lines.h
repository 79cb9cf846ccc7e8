// The lines of `sched timehist`, in perf's layout.
#pragma once

#include "analysis/sched/scheduler.h"

enum {
	MOST_LINE_COLUMNS = 24
};

/// Set the flags, and zero the rest.
struct timehist_lines {
	bool cpu_visual, shows_prio, shows_state, shows_next, shows_wakeups, shows_before_migration;

	struct table_column switch_columns[MOST_LINE_COLUMNS], other_columns[2][MOST_LINE_COLUMNS];
	/// The second of the first two is for a line that ends with a stack.
	struct table_shape switch_shapes[2], other_shapes[2];
	/// Each letter as a string.
	char states[UINT8_MAX + 1][2];
	/// A letter for each CPU, and one more.
	struct text visual;
	struct text prio, next;
};

/// Gives the heading.
MUST_USE struct stint_error *timehist_lines_begin(struct timehist_lines *lines, struct analysis_run *run);

/// A run that ended at TIME. Its LENGTH may be TABLE_UNKNOWN.
void timehist_give_switch(struct timehist_lines *lines, struct table_sink *tables, const struct sched_step *step,
			  const struct switch_in *arrival, uint64_t time, uint64_t length,
			  const struct call_stack *stack);

/// A wakeup, a migration or a loss.
void timehist_give_other(struct timehist_lines *lines, struct table_sink *tables, const struct sched_step *step);

void timehist_lines_release(struct timehist_lines *lines);
