// The tables that CPU makers publish: Intel's perfmon, with its mapfile.csv, and Arm's telemetry specifications.
//
// Their events become further names of the PMUs, beside those in sysfs. count/metrics reads their metrics.
#pragma once

#include "event/cpu_model.h"

struct json_object;

/// Adds this CPU's events from the tables in FOLDER, or in the folders directly in it. Only a list's first call counts.
/// If the tables are all of other CPUs, the list's notes are told.
MUST_USE struct stint_error *tables_use(struct event_list *list, const char *folder);

/// Whether tables_use() has been called.
bool tables_are_in_use(const struct event_list *list);

// The rest is private to this folder.

struct table_events {
	VECTOR_OF(struct table_event);
};

/// CORE is the PMU of the events that name no unit. The strings go to the arena.
MUST_USE struct stint_error *intel_events_read(struct arena *arena, const struct json_object *root, const char *core,
					       struct table_events *events);
MUST_USE struct stint_error *arm_events_read(struct arena *arena, const struct json_object *root, const char *core,
					     struct table_events *events);
