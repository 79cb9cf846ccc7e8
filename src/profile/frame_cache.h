// One worker's memory of which frame of its profile each address is.
//
// An address first leads to a span of its space, and so to an offset and an owner: whatever else decides its frame.
// Those two are the key, so what is learned outlasts a new mapping, and serves other processes where it can.
#pragma once

#include "machine/timeline.h"
#include "profile/collect.h"

/// Where an address is looked up.
struct scene {
	const struct space *space;
	uint64_t view;
	moment_t moment;
	/// PERF_RECORD_MISC_KERNEL, _USER and so on.
	uint16_t mode;
};

struct owned_span {
	struct space_span span;
	/// 0 if this is no span.
	uint64_t view;
	uint32_t mode;
	/// Even, and not 0.
	uint32_t owner;
};

struct known_frame {
	uint64_t offset;
	/// That of its span, + 1 for a return address. 0 in a free slot.
	uint32_t owner;
	uint32_t frame;
};

struct owner {
	struct {
		struct binary *binary;
		/// 0 if frames do not keep their addresses.
		uint64_t bias;
		uint64_t mode;
	} key;
};

enum {
	SPAN_SLOTS = 256,
	SPAN_GRAIN_BITS = 18
};

struct frame_cache {
	const struct collect_options *options;
	struct known_frame *places;
	uint32_t mask, count;
	SET(struct owner) owners;
	struct owned_span spans[SPAN_SLOTS];
};

MUST_USE struct stint_error *frame_cache_init(struct frame_cache *cache, const struct collect_options *options);
void frame_cache_release(struct frame_cache *cache);

/// Forgets everything if it has grown large. No owner from before may then be used.
void frame_cache_limit(struct frame_cache *cache);

const struct owned_span *frame_cache_find_span(struct frame_cache *cache, const struct scene *scene, uint64_t address,
					       struct owned_span *slot);

/// Valid until the next call. NULL if there is no memory.
static inline const struct owned_span *frame_cache_span(struct frame_cache *cache, const struct scene *scene,
							uint64_t address)
{
	struct owned_span *slot = &cache->spans[((address >> SPAN_GRAIN_BITS) + (scene->view >> 32) * 37) % SPAN_SLOTS];
	if (LIKELY(slot->view == scene->view && slot->mode == scene->mode && span_has(&slot->span, address)))
		return slot;
	return frame_cache_find_span(cache, scene, address, slot);
}

static inline uint32_t frame_cache_home(const struct frame_cache *cache, uint64_t offset, uint32_t owner)
{
	return ((offset ^ (uint64_t)owner << 40 ^ (uint64_t)owner << 4) * 0x9e3779b97f4a7c15ULL) >> 40 & cache->mask;
}

/// NO_INDEX if the place is new.
static inline uint32_t frame_cache_recall(const struct frame_cache *cache, uint64_t offset, uint32_t owner)
{
	for (uint32_t at = frame_cache_home(cache, offset, owner);; at = (at + 1) & cache->mask) {
		const struct known_frame *known = &cache->places[at];
		if (LIKELY(known->offset == offset && known->owner == owner))
			return known->frame;
		if (!known->owner)
			return NO_INDEX;
	}
}

/// False if there is no memory.
MUST_USE bool frame_cache_remember(struct frame_cache *cache, struct known_frame place);

/// Names a place, as the options have it.
struct frame frame_cache_name(const struct frame_cache *cache, uint64_t offset, uint32_t owner);
