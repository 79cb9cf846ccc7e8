// Which of a recording's events stand for running and for waiting.
#pragma once

#include "perfdata/recording.h"

#define WALL_EVENT_NAME "wall-time"
#define CRITICAL_EVENT_NAME "critical-time"

/// The event whose samples best stand for time on the CPU, or NO_EVENT.
uint32_t recording_cpu_event(const struct recording *recording);
MUST_USE struct stint_error *require_cpu_event(const struct recording *recording);
/// NO_EVENT if it has no waits.
uint32_t recording_wait_event(const struct recording *recording);
/// The event among whose samples running time can be shared, or NO_EVENT.
uint32_t recording_wall_event(const struct recording *recording);
/// Whether its waits are stint's, which come with running times unless only some of them were recorded.
bool recording_has_running_times(const struct recording *recording);
/// Whether it can be shown in the wall view.
bool recording_has_wall_time(const struct recording *recording);
MUST_USE struct stint_error *require_wall_time(const struct recording *recording);
/// The error for a recording with a CPU event that is of no use for that.
MUST_USE struct stint_error *refuse_as_time(const struct recording *recording);
/// The time between the samples of a wall event, or 0 if it is no clock.
uint64_t clock_period_ns(const struct perf_event_attr *attr);
