// A stretch of a recording: samples that need nothing from one another, and the timeline that explains them.
// Any number of workers may read one at once, in any order.
#pragma once

#include "base/pages.h"
#include "machine/span_cache.h"
#include "perfdata/wait_causes.h"
#include "stream/chain_walk.h"
#include "stream/passes/completed.h"

struct window {
	const struct recording *recording;
	const struct timeline *timeline;
	/// The samples, and the other records that the stream was asked for. In time order only if it was asked.
	struct entries entries;
	/// Unless NULL, one for each entry.
	const struct sample_terms *terms;
	/// The records that took the timeline on from `first_moment`, in order. A jitdump's changes have no record.
	struct entries changes;
	moment_t first_moment;
	/// If the stream was asked: for each entry, how many threads were running, or 1 for none.
	const uint32_t *parallelism;
};

/// A record of a window with what was true when it was made. For one that is no sample, the trailer fills `sample`.
struct observation {
	const struct entry *entry;
	/// What says how the record is laid out. That is not the entry's event if another read it, or in a view.
	const struct recorded_event *format;
	struct sample sample;
	moment_t moment;
	/// A stretch of time in which a host's samples have this moment, and need no more than decoding. It may be
	/// empty.
	uint64_t steady_from, steady_for;
	/// For a sample in a guest's mode it is the guest's, whose pid and tid the sample then has too.
	struct task task;
	/// The kernel cannot walk a guest's stack, so such a sample's chain is this: a marker, and its own address.
	uint64_t guest_chain[2];
};

/// What window_observe() does outside a steady stretch.
MUST_USE bool window_observe_slowly(const struct window *window, size_t index, struct observation *seen);

/// Fills in an observation of the entry at INDEX. It must be zeroed or hold an earlier one of the same window, from
/// which this takes what still holds. False if the sample is damaged.
MUST_USE ALWAYS_INLINE bool window_observe(const struct window *window, size_t index, struct observation *seen)
{
	const struct entry *entry = &window->entries.items[index];
	if (UNLIKELY(entry->time - seen->steady_from >= seen->steady_for ||
		     record_type(entry->record) != PERF_RECORD_SAMPLE || is_guest_mode(record_mode(entry->record))))
		return window_observe_slowly(window, index, seen);
	int32_t pid = seen->sample.pid, tid = seen->sample.tid;
	seen->entry = entry;
	seen->format = &window->recording->events.items[entry->event];
	bool whole = sample_decode(seen->format, entry->record, &seen->sample);
	if (UNLIKELY(pid != seen->sample.pid || tid != seen->sample.tid))
		seen->task = tasks_find(&window->timeline->tasks, seen->sample.pid, seen->sample.tid, seen->moment);
	return whole;
}

/// Readies NEXT for window_observe() as if it were a copy of SEEN, which stays as it is.
static inline void window_observe_next(const struct observation *seen, struct observation *next)
{
	next->entry = seen->entry;
	next->sample.pid = seen->sample.pid;
	next->sample.tid = seen->sample.tid;
	next->moment = seen->moment;
	next->steady_from = seen->steady_from;
	next->steady_for = seen->steady_for;
	next->task = seen->task;
}

/// Fetches records that come after INDEX and before END into the processor's cache.
static inline void window_look_ahead(const struct window *window, size_t index, size_t end)
{
	enum {
		NEAR = 6,
		FAR = 16,
		MOST_LINES = 8
	};
	if (index + FAR >= end)
		return;
	__builtin_prefetch(window->entries.items[index + FAR].record);
	const uint8_t *near = window->entries.items[index + NEAR].record;
	for (size_t at = CACHE_LINE; at < MIN(record_size(near), (size_t)MOST_LINES * CACHE_LINE); at += CACHE_LINE)
		__builtin_prefetch(near + at);
}

/// Why the thread of a wait's sample was blocked, or NULL.
static inline const struct wait_cause *window_cause(const struct window *window, const struct observation *seen)
{
	return window->terms ? window->terms[seen->entry - window->entries.items].cause : NULL;
}

/// The single waits that count in a sample (stream/passes/wait_lengths.h), or NULL. It takes NEEDS_LENGTHS.
static inline const struct wait_lengths *window_lengths(const struct window *window, const struct observation *seen)
{
	return window->terms ? window->terms[seen->entry - window->entries.items].lengths : NULL;
}

/// The place of an address that was seen in a PERF_RECORD_MISC_* mode.
static inline struct place window_place(const struct window *window, const struct observation *seen, uint16_t mode,
					uint64_t address)
{
	return place_in(timeline_space(window->timeline, &seen->task, mode), address, seen->moment);
}

/// Where the addresses that were seen in a PERF_RECORD_MISC_* mode are looked up.
static inline struct scene window_scene(const struct window *window, const struct observation *seen, uint16_t mode,
					uint64_t kind)
{
	return scene_in(timeline_space(window->timeline, &seen->task, mode), seen->moment, kind);
}

static inline struct sample_setting window_setting(const struct window *window, const struct observation *seen)
{
	return (struct sample_setting){ window->recording, seen->format, &seen->sample, seen->task.space,
					seen->moment };
}

/// The place and mode of an address that comes without one, as those of branches and data do.
struct place window_place_anywhere(const struct window *window, const struct observation *seen, uint64_t address,
				   uint16_t *mode);
