// One worker's way from a sample to the traits that its columns extract.
//
// It counts first and names later: keys that read only a tracepoint's payload run once for each distinct payload.
#pragma once

#include "profile/keys/columns.h"

/// With what else decides its text.
struct payload {
	const struct recorded_event *format;
	uint64_t kernel_view;
	const uint8_t *bytes;
	size_t size;
	const struct trait *traits;
};

struct extraction {
	struct trait_store *store;
	/// The columns whose `extract` is to run.
	struct columns of_payload, of_sample;
	/// Those that were met lately.
	SET(struct payload) payloads;
	struct arena payload_bytes;
	VECTOR(struct trait) list;
	struct text bytes;
};

/// EXTRACTION must be zeroed. COLUMNS may be NULL.
void extraction_init(struct extraction *extraction, const struct columns *columns, struct trait_store *store);
void extraction_release(struct extraction *extraction);

static inline bool extracts_anything(const struct extraction *extraction)
{
	return extraction->of_payload.count || extraction->of_sample.count;
}

/// OUT gets a list in the store, or NULL.
MUST_USE struct stint_error *extract_traits(struct extraction *extraction, const struct key_sample *sample,
					    const struct trait **out);
