// Packs the events of metrics into groups, so that those of one formula count at the same time.
//
// No table says how many counters a core has, or which event fits which: the kernel is asked, by opening each group
// that is considered. Where the NMI watchdog holds a counter, a group must fit beside it, or it would never run.
// Metrics share a group where all their events fit in it, which leaves fewer to take turns.
#pragma once

#include "event/pmu.h"

/// An event that some metric needs, or the same one on several boxes.
struct wish {
	/// Where they are in the pool.
	uint32_t first, count;
	/// NULL unless it takes a counter of a core.
	const struct pmu *core;
};

/// Wishes that are counted together. One that takes no counter of a core is alone.
struct pack {
	VECTOR_OF(uint32_t);
	const struct pmu *core;
	/// Where its events start in the list, once they are there.
	uint32_t start;
};

/// Start with the members up to `no_merging`.
struct counter_packing {
	struct event_list *list;
	bool no_groups, no_merging;
	VECTOR(struct event) pool;
	VECTOR(struct wish) wishes;
	VECTOR(struct pack) packs;
};

/// Takes the events from FIRST on out of the list. An equal earlier wish is given instead of a new one.
MUST_USE struct stint_error *packing_wish(struct counter_packing *packing, size_t first, const struct pmu *core,
					  uint32_t *wish);

/// False if the kernel says that the machine lacks it. Want of permission is left for the real opening to tell.
MUST_USE struct stint_error *packing_can_count(struct counter_packing *packing, uint32_t wish, bool *can);

/// Finds a pack for each of one metric's wishes, whose core events are all of one kind.
MUST_USE struct stint_error *packing_place(struct counter_packing *packing, const uint32_t *wishes, size_t count,
					   uint32_t *packs);

/// Adds every pack to the list.
MUST_USE struct stint_error *packing_finish(struct counter_packing *packing);

/// Where the wish's first event then is.
uint32_t packing_position(const struct counter_packing *packing, uint32_t pack, uint32_t wish);

void packing_release(struct counter_packing *packing);
