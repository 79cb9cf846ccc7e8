// One worker's way from the keys of places to the frames of its profile.
#pragma once

#include "base/word_map.h"
#include "machine/span_cache.h"
#include "profile/collect.h"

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
	/// It also knows how each of the user's places uses the frame pointer.
	bool knows_pointers;
	/// For each frame, some offsets in its file at which that is kept. Most of a function's places are among them.
	VECTOR(struct kept_offsets {
		uint32_t first;
		uint32_t count;
	}) kept;
};

/// PLACES must be zeroed.
void place_frames_init(struct place_frames *places, const struct collect_options *options, struct profile *profile);
void place_frames_release(struct place_frames *places);

/// Names up to PROFILE_BATCH places as the options have it. The kernel's frames get no symbols yet, so that counting
/// does not wait for them.
void place_frames_name(const struct place_frames *places, const uint64_t *keys, size_t count, struct frame *frames);

void place_frames_know_pointers(struct place_frames *places);

/// Gives the indexes of any number of places' frames. USES gets an enum pointer_use for each, which is a guess for a
/// return address.
MUST_USE struct stint_error *place_frames_find(struct place_frames *places, const uint64_t *keys, size_t count,
					       uint32_t *indexes, uint8_t *uses);

/// Forgets everything if it has grown large. No key from before may then be used.
void place_frames_limit(struct place_frames *places);
