// How many threads were running when each sample was taken, from the kernel's records of switches.
#pragma once

#include "perfdata/recording.h"

/// What the pass needs among the samples. It takes them all out again.
#define PARALLELISM_RECORDS                                                                                           \
	(BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE) | BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_EXIT) | \
	 BIT(PERF_RECORD_COMM) | BIT(PERF_RECORD_LOST))

/// It has switches, and no waits, whose samples are of threads that do not run.
bool recording_tells_parallelism(const struct recording *recording);

MUST_USE struct stint_error *require_parallelism(const struct recording *recording);
