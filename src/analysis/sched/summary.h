// The summary of `sched timehist`: each thread's runs, and each CPU's idle time.
//
// Unlike perf's, it has the threads that exit, always counts migrations, gives a CPU's first run no length, and calls a
// CPU that never left one thread busy. With -I it counts each switch to or from idle once.
#pragma once

#include "analysis/sched/scheduler.h"

/// The lengths of a thread's runs, or of the idle times after them.
struct run_sums {
	/// A CPU's first run counts, but has no length.
	uint64_t count, measured, total, shortest, longest;
	double mean, squares;
	uint64_t sleep, iowait, preempted, delay, migrations;
};

/// What timehist keeps of a thread.
struct history {
	struct run_sums sums;
	/// Of its present run: how it came, what left the CPU to it, and where that was.
	struct switch_in arrival;
	struct sched_thread *predecessor;
	const struct call_stack *predecessor_stack;
	/// For an idle task.
	uint64_t idle_time;
};

static inline struct history *history_of(struct sched_thread *thread)
{
	return (struct history *)thread->tally;
}

/// LENGTH may be TABLE_UNKNOWN.
void run_sums_add(struct run_sums *sums, uint64_t length);
void run_sums_add_wait(struct run_sums *sums, const struct switch_in *arrival);

enum summary_kind {
	SUMMARY_OF_RUNS,
	SUMMARY_OF_WAITS,
	SUMMARY_OF_IDLING,
};

struct idle_cause {
	struct idle_place {
		uint64_t cpu;
		const struct call_stack *stack;
	} key;
	uint64_t time, count, first_at;
};

struct summary {
	enum summary_kind kind;
	/// Threads were chosen, so the figures for the whole machine are left out.
	bool is_partial;
	uint64_t switches;
	/// From the first switch to the last, as far as that was asked for.
	uint64_t span;
	SET(struct idle_cause) idle_causes;
};

MUST_USE struct stint_error *summary_give(struct summary *summary, const struct scheduler *scheduler,
					  struct analysis_run *run);
