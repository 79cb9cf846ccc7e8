// The events that have the same name on every machine: hardware, cache, software and tool events.
#pragma once

#include "base/text.h"
#include "event/event.h"

struct generic_event {
	const char *name;
	/// Another spelling, or NULL.
	const char *alias;
	uint32_t type;
	uint64_t config;
	/// The name of the config in linux/perf_event.h.
	const char *constant;
	const char *meaning;
	enum tool_event tool;
};

/// Ends with a zeroed one. Cache events are not in it, since their names are put together from parts.
extern const struct generic_event generic_events[];

enum {
	/// How many configs cache_event_config() gives.
	CACHE_EVENT_COUNT = PERF_COUNT_HW_CACHE_MAX * PERF_COUNT_HW_CACHE_OP_MAX * PERF_COUNT_HW_CACHE_RESULT_MAX
};

/// Finds any generic event, or a raw one such as r1a8, whatever its letter case. Of a cache or raw event it gives only
/// the type and config.
bool generic_event_find(const char *name, struct generic_event *found);

/// The entry of the table, or NULL.
const struct generic_event *generic_event_of(uint32_t type, uint64_t config);

uint64_t cache_event_config(unsigned index);

/// Appends nothing and gives false if there is no such event.
bool cache_event_name(uint64_t config, struct text *out);

/// The three constants that make up a config. Appends nothing and gives false if one is out of range.
bool cache_event_constants(uint64_t config, struct text *out);
