// A settled named profile in the formats of other tools. docs/flame.md says what each holds.
#pragma once

#include "base/sink.h"
#include "profile/named/named.h"
#include "render/export/list.h"

struct label {
	const char *key, *value;
};

struct export
{
	const struct named_profile *named;
	/// "" if it is unknown.
	const char *host;
	const struct label *labels;
	size_t label_count;
	/// Of the first and the last sample, by the recording's clock.
	uint64_t first_time, last_time;
	/// Turns such a time into nanoseconds since 1970. It wraps.
	uint64_t wall_offset;
	uint64_t bucket_seconds;
};

/// A sum of waits that has no time counts as the last sample.
static inline uint64_t export_time(const struct export *export, const struct weight *weight)
{
	return MAX(MIN(weight->time, export->last_time), export->first_time);
}

/// Whether a function of a stack leaves Self to the one before it.
static inline bool is_within_caller(const struct function_key *function)
{
	return function->inlined || (function->kind == FUNCTION_MARK && !strcmp(function->name, "[waiting]"));
}

/// Whether it and all that follows in a stack tell the cause of a wait, and so leave Self to what came before.
static inline bool begins_cause(const struct function_key *function)
{
	return function->kind == FUNCTION_MARK &&
	       (starts_with(function->name, WOKEN_BY_PREFIX) || starts_with(function->name, WAITED_ON_PREFIX));
}

/// folded.c is a short example, and meson.build lists them all.
struct export_format {
	/// It appends to the sink's `out`, and calls sink_drain() now and then. The caller finishes the sink.
	struct stint_error *(*write)(const struct export *export, struct sink *sink);
	enum naming naming;
	struct named_plan plan;
	/// It is kept off terminals.
	bool binary;
	bool always_gzip;
	/// It takes --label.
	bool labels;
	/// It takes --bucket and --host.
	bool buckets;
	/// Its readers count samples, whatever their periods.
	bool unweighted;
};

/// The plan of a format that keeps each sample's thread and time.
#define EACH_SAMPLE                                                                                \
	{                                                                                          \
		DETAIL_PROCESS | DETAIL_THREAD | DETAIL_TIME, .time_slot_ns = 1, .one_event = true \
	}

#define DECLARE_FORMAT(name) extern const struct export_format name##_format;
FOR_EACH_FORMAT(DECLARE_FORMAT)
