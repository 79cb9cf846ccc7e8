// A settled named profile in the formats of other tools. docs/flame.md says what each holds.
#pragma once

#include "base/sink.h"
#include "profile/named/named.h"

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

/// The caller finishes the sink.
typedef struct stint_error *exporter(const struct export *export, struct sink *sink);

exporter export_firefox;
exporter export_jsonl;
exporter export_perfetto;
exporter export_pprof;
