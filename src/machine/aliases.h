// Made-up addresses that mean the same in every process, so that a chain can hold frames of another process, or frames
// that are only words, and be named, hashed and cached as any other.
#pragma once

#include "machine/timeline.h"

/// An address that leads in OWN to what ADDRESS leads to in OTHER: itself if that will do, or else its alias. Either
/// space may be NULL. Nobody may be reading the timeline.
MUST_USE struct stint_error *timeline_alias(struct timeline *timeline, const struct space *own,
					    const struct space *other, moment_t moment, uint64_t *address);

/// The address of a mark with this name. Nobody may be reading the timeline.
MUST_USE struct stint_error *timeline_cause_mark(struct timeline *timeline, const char *name, uint64_t *address);
