// A settled named profile in the formats of other tools. docs/flame.md says what each holds.
#pragma once

#include "base/sink.h"
#include "perfdata/waits.h"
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
	/// For a format that asks for them, in its order: those of the weights' event, and all waits.
	struct timed_samples *samples;
	/// Threads ran whenever they did not wait.
	bool has_every_wait;
};

/// A sum of waits that has no time counts as the last sample.
static inline uint64_t export_time(const struct export *export, uint64_t time)
{
	return MAX(MIN(time, export->last_time), export->first_time);
}

/// Of a format that holds one, the event. NULL if it has no samples.
static inline const struct named_event *export_event(const struct export *export)
{
	const struct named_profile *named = export->named;
	return named->weights.count ? &named->events.items[named->weights.items->event] : NULL;
}

static inline bool is_timed_wait(const struct timed_sample *sample)
{
	return sample->state != STATE_RUNNING && sample->time < FIRST_FALSE_TIME;
}

/// Short waits that the recorder summed become one, which ends with the last.
static inline uint64_t wait_start(const struct timed_sample *wait)
{
	return wait->time + 1 - MIN(wait->period, wait->time + 1);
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

enum sample_order {
	/// The format needs only the weights.
	NO_SAMPLES,
	SAMPLES_BY_TIME,
	/// By process, thread and time.
	SAMPLES_BY_THREAD,
};

/// folded.c is a short example, and meson.build lists them all.
struct export_format {
	/// It appends to the sink's `out`, and calls sink_drain() now and then. The caller finishes the sink.
	struct stint_error *(*write)(const struct export *export, struct sink *sink);
	enum naming naming;
	struct named_plan plan;
	enum sample_order order;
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

/// The plan of a format that keeps each sample's thread, time and state.
#define EACH_SAMPLE                                                                                               \
	{                                                                                                         \
		DETAIL_PROCESS | DETAIL_THREAD | DETAIL_TIME | DETAIL_STATE, .time_slot_ns = 1, .one_event = true \
	}

/// Numbers the samples as the settled profile does, drops those of other events, and sorts them. The export's times
/// then span them.
MUST_USE struct stint_error *export_order_samples(struct export *export, enum sample_order order);

#define DECLARE_FORMAT(name) extern const struct export_format name##_format;
FOR_EACH_FORMAT(DECLARE_FORMAT)
