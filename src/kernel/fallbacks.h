// What an event gives up when the kernel refuses it, as in perf. ASKED is its attr from before any of that.
#pragma once

#include "event/event.h"

/// Makes the next change that may let the event open, after it failed with this errno value. False if none is left.
bool fall_back(struct event *event, const struct perf_event_attr *asked, int number, bool clock_for_cycles);

/// Asks the kernel. The events of a hybrid CPU's kinds of core cannot fall back one by one, as they become one clock.
bool cycles_can_be_sampled(void);

/// Makes each event of a group one of its own, and warns of that.
void split_group(struct event *leader, const char *reason, const struct notes *notes);

static inline bool gave_up_kernel(const struct event *event, const struct perf_event_attr *asked)
{
	return event->attr.exclude_kernel && !asked->exclude_kernel;
}

/// Makes the name and traits of an event that has opened say what it has become.
MUST_USE struct stint_error *settle_fallbacks(struct event_list *events, struct event *event,
					      const struct perf_event_attr *asked, const struct notes *notes);
