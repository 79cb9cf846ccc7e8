// Flame graphs of a named profile: a page to explore, and a static picture.
#pragma once

#include "profile/named/named.h"

/// About how many bars the page's strip of activity has, at the most.
enum {
	FLAME_SLOTS = 500
};

struct flame {
	/// Settled. If it has two sources, the first is the baseline.
	const struct named_profile *named;
	const char *title, *facts;
	/// The profile's stacks begin with their threads' names.
	bool rooted;
	/// Its events are the running and the waiting part of wall time.
	bool wall;
	/// That of its times, or 0 if it has none.
	uint64_t time_slot_ns;
};

static inline bool is_baseline(const struct named_profile *named, const struct named_event *event)
{
	return event->source + 1 < named->source_count;
}

MUST_USE struct stint_error *write_flame_page(const struct flame *flame, int fd);

/// All events but the baseline's are added up.
MUST_USE struct stint_error *write_flame_svg(const struct flame *flame, int fd);

/// The least of 1, 2, 5, 10, 20 and so on that is at least VALUE.
uint64_t round_number_from(uint64_t value);
