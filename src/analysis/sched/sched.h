// `stint sched`: the scheduler's events, and the reports on them.
#pragma once

#include "analysis/analysis.h"

enum sched_event {
	ON_SWITCH,
	ON_RUNTIME,
	ON_FORK,
	ON_WAKEUP_NEW,
	ON_MIGRATE,
	ON_WAKING,
	ON_WAKEUP,
};

enum {
	PREV_COMM,
	PREV_PID,
	PREV_PRIO,
	PREV_STATE,
	NEXT_COMM,
	NEXT_PID,
	NEXT_PRIO
};

/// The fields of the other events, which each tell of one thread.
enum {
	ITS_COMM,
	ITS_PID,
	ITS_RUNTIME,
	ITS_TARGET_CPU = ITS_RUNTIME,
	ITS_DESTINATION = ITS_RUNTIME,
	ITS_ORIGIN
};

extern const struct analysis_report sched_latency, sched_map, sched_timehist;

/// For a struct ranges.
flag_parser sched_parse_list;
