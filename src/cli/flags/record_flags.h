// The flags of `stint record`.
#pragma once

#include "cli/flags/flags.h"
#include "event/event.h"
#include "record/options.h"

struct record_flags {
	struct record_options options;
	/// Parsed as the flags come, since --filter applies to the -e before it.
	struct event_list events;
	/// Unless NULL, the setting that has the last word on what -g means.
	const char *chains_setting;
	struct event_list switch_events;
	/// Unless NULL, it hears what the cache dropped, in place of the options' notes.
	const struct notes *cache_notes;
	unsigned verbosity;
	/// -g, which leaves a mode that --call-graph chose.
	bool wants_chains, wants_latency, wants_group;
	bool quiet, no_cache, adds_names, dry_run, asynchronous;
};

/// For a struct heap_options.
flag_parser parse_heap;

/// Into a uint64_t, as in 100M.
flag_parser parse_size;
/// Likewise, or from a number of pages.
flag_parser parse_ring_size;

void record_flags_release(struct record_flags *flags);

/// Takes what the flags left open from the user's settings, which are read only then.
MUST_USE struct stint_error *record_flags_configure(struct record_flags *flags);
