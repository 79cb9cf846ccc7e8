// Packs records into COMPRESSED records. Each holds whole records in a whole zstd frame, so that it can be decoded
// alone, and a recording that is cut after it loses nothing before. One thread at a time.
#pragma once

#include "base/text.h"

enum {
	MOST_COMPRESSION_LEVEL = 22
};

struct compressor;

MUST_USE struct stint_error *compressor_new(unsigned level, struct compressor **out);
void compressor_free(struct compressor *compressor);
DEFINE_OWNED(compressor)

/// Appends to OUT. RECORDS are whole and trusted. One that would not fit a record when packed is left as it is.
MUST_USE struct stint_error *compressor_pack(struct compressor *compressor, const void *records, size_t size,
					     struct text *out);

/// Appends the body of FEATURE_COMPRESSED.
void encode_compression_feature(struct text *out, unsigned level, unsigned ratio);
