// The text of a call chain in `script`, from cached pieces, since the same few frames make up nearly all of the output.
#pragma once

#include "base/word_map.h"
#include "render/script/frame_text.h"

/// One worker's. It forgets everything when it is full. A zeroed one is empty.
struct chain_texts {
	/// The kinds of its scenes are the fields that shape a frame.
	struct span_cache spans;
	/// For the key of a place: where its text starts in the store, above its length.
	struct word_map known;
	struct text store;
	/// Since the store was last empty.
	uint64_t given_bytes;
	bool has_grown;
};

/// Appends a line for each of the next MOST frames in the REST of a sample's chain. FIELDS are as for
/// text_chain_frame().
MUST_USE struct stint_error *text_chain(struct text *out, struct chain_texts *texts, const struct window *window,
					const struct observation *seen, struct chain_walk *rest, size_t most,
					unsigned fields);

void chain_texts_release(struct chain_texts *texts);
