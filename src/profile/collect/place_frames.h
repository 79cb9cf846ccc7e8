// One worker's way from the keys of places to the frames of its profile.
#pragma once

#include "base/word_map.h"
#include "machine/span_cache.h"
#include "profile/collect/collect.h"
#include "unwind/walked_chain.h"

/// The kind of a scene is a PERF_RECORD_MISC_* mode, and above that whatever else the caller tells apart.
enum {
	KIND_MODE_BITS = 16
};

/// A key's KEY_FLAG marks a return address.
struct place_frames {
	struct span_cache spans;
	/// The frames of the keys that were met lately.
	struct word_map known;
	const struct collect_options *options;
	struct profile *profile;
	/// Keys serve all processes, though a frame without a symbol keeps its address.
	bool adds_addresses;
	/// For each frame, some offsets in its file at which the frame pointer is kept. Most of a function's places are
	/// among them.
	VECTOR(struct kept_offsets {
		uint32_t first;
		uint32_t count;
	}) kept;
};

/// PLACES must be zeroed.
void place_frames_init(struct place_frames *places, const struct collect_options *options, struct profile *profile);
/// For one that will only be asked through place_frames_find(), which has the addresses.
void place_frames_share_keys(struct place_frames *places);
void place_frames_release(struct place_frames *places);

/// Names up to PROFILE_BATCH places as the options have it. The kernel's frames get no symbols yet, so that counting
/// does not wait for them.
void place_frames_name(const struct place_frames *places, const uint64_t *keys, size_t count, struct frame *frames);

/// Gives the indexes of any number of places' frames. USES gets what place_frames_use() takes.
MUST_USE struct stint_error *place_frames_find(struct place_frames *places, const uint64_t *keys,
					       const uint64_t *addresses, size_t count, uint32_t *indexes,
					       uint8_t *uses);

enum pointer_use place_frames_learn_use(struct place_frames *places, uint64_t key, uint32_t frame);

/// How a place that was found uses the frame pointer, which is a guess for a return address. It takes unwind tables, so
/// it is worked out only when asked for.
static inline enum pointer_use place_frames_use(struct place_frames *places, uint64_t key, uint32_t frame, uint8_t use)
{
	return LIKELY(use) ? (enum pointer_use)(use - 1) : place_frames_learn_use(places, key, frame);
}

/// Forgets everything if it has grown large. No key from before may then be used.
void place_frames_limit(struct place_frames *places);
