// Flame graphs of a named profile: a page to explore, and a static picture.
#pragma once

#include "binary/dwarf/source_files.h"
#include "profile/named/lanes.h"
#include "profile/named/named.h"
#include "render/flame/source_rules.h"

/// About how many bars the page's strip of activity has, at the most.
enum {
	FLAME_SLOTS = 500
};

/// How one of the named profile's sources was read.
struct flame_reading {
	/// If it mixes states, its events are the running and the waiting part.
	const struct view *view;
	/// What counts as one sample in a comparison, or 0 for the mean of its periods.
	uint64_t grain;
};

struct flame {
	/// Settled.
	const struct named_profile *named;
	const char *title, *facts;
	/// The profile's stacks begin with their threads' names.
	bool rooted;
	/// Its first source is the baseline. Otherwise each is a view of one recording.
	bool compared;
	/// That of its times, or 0 if it has none.
	uint64_t time_slot_ns;

	/// The rest is only for a page. There is a reading for each source.
	VECTOR(struct flame_reading) readings;
	/// It may be NULL.
	const struct heap_facts *heap;
	/// Settled, or NULL.
	const struct lanes *lanes;
	struct {
		/// NULL leaves source out.
		const struct line_sums *lines;
		struct source_search search;
		struct source_rules rules;
		/// When the recording was last written, in nanoseconds since 1970, or 0.
		uint64_t recorded_ns;
	} source;
	const struct notes *notes;
};

/// For a comparison.
static inline bool is_baseline(const struct named_profile *named, const struct named_event *event)
{
	return event->source + 1 < named->source_count;
}

MUST_USE struct stint_error *write_flame_page(const struct flame *flame, int fd);

/// All events but the baseline's are added up.
MUST_USE struct stint_error *write_flame_svg(const struct flame *flame, int fd);

/// The least of 1, 2, 5, 10, 20 and so on that is at least VALUE.
uint64_t round_number_from(uint64_t value);
