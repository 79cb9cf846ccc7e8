// The frames of a call chain, without the markers that tell their modes.
#pragma once

#include "perfdata/sample.h"

/// Walks the frames of a call chain, from the leaf. Start with chain_walk().
struct chain_walk {
	struct words rest;
	uint16_t mode;
	/// It met a marker that we do not know, so none of its frames can be trusted.
	bool broken;
	/// How many frames it has given since the last marker.
	uint32_t in_context;
};

static inline struct chain_walk chain_walk(struct words chain)
{
	return (struct chain_walk){ chain, PERF_RECORD_MISC_USER };
}

/// What stands for a chain that is broken: the sample's own place.
static inline struct chain_walk chain_walk_of_leaf(const struct sample *sample)
{
	return (struct chain_walk){ { (const uint8_t *)&sample->ip, 1 }, sample->mode };
}

/// Whether the last frame that it gave, in a sample of EVENT, is a return address. The first of a context is where that
/// was interrupted, and unwound frames are within their calls already.
static inline bool chain_at_return(const struct chain_walk *walk, const struct recorded_event *event)
{
	return walk->in_context > 1 && !(walk->mode == PERF_RECORD_MISC_USER && has_unwound_frames(&event->attr));
}

/// Gives the next frame's address, which is in the walk's mode.
static inline bool chain_next(struct chain_walk *walk, uint64_t *address)
{
	while (walk->rest.count) {
		uint64_t word = word_at(walk->rest, 0);
		walk->rest = (struct words){ walk->rest.bytes + sizeof(word), walk->rest.count - 1 };
		if (LIKELY(word < (uint64_t)PERF_CONTEXT_MAX)) {
			*address = word;
			walk->in_context++;
			return true;
		}
		walk->in_context = 0;
		if (word == (uint64_t)PERF_CONTEXT_USER) {
			walk->mode = PERF_RECORD_MISC_USER;
		} else if (word == (uint64_t)PERF_CONTEXT_KERNEL) {
			walk->mode = PERF_RECORD_MISC_KERNEL;
		} else if (word == (uint64_t)PERF_CONTEXT_HV) {
			walk->mode = PERF_RECORD_MISC_HYPERVISOR;
		} else if (word == (uint64_t)PERF_CONTEXT_GUEST_KERNEL) {
			walk->mode = PERF_RECORD_MISC_GUEST_KERNEL;
		} else if (word == (uint64_t)PERF_CONTEXT_GUEST_USER) {
			walk->mode = PERF_RECORD_MISC_GUEST_USER;
		} else {
			// A deferred chain that never came leaves its marker, and then a cookie that is no address.
			walk->broken = word != CONTEXT_USER_DEFERRED;
			walk->rest.count = 0;
		}
	}
	return false;
}

/// Takes the first frame of a sample's chain if it is the sample's own place. Otherwise the walk stays where it was.
static inline bool chain_skip_leaf(struct chain_walk *walk, const struct sample *sample)
{
	struct chain_walk callers = *walk;
	uint64_t first;
	if (!chain_next(&callers, &first) || first != sample->ip || callers.mode != sample->mode)
		return false;
	*walk = callers;
	return true;
}
