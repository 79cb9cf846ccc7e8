// The records inside a file's compressed records. All the payloads form one zstd stream, and all that they decode to
// forms one stream of records, which pays no heed to where a payload ends.
#pragma once

#include "base/cursor.h"
#include "perfdata/blocks.h"

#include <zstd.h>

/// The most that one record of at most 64 KiB may decode to. A recorder compresses at most one ring at a time.
enum {
	MOST_INFLATED_BYTES = 256 << 20
};

/// A zeroed one is ready.
struct inflater {
	struct lane lane;
	ZSTD_DCtx *context;
	ZSTD_inBuffer payload;
	/// The payload may hold more than has been decoded.
	bool busy;
	uint64_t produced;
};

/// Takes the next payload, which must stay in place until `busy` is false.
MUST_USE struct stint_error *inflater_feed(struct inflater *inflater, struct cursor payload);

/// Makes SIZE bytes ready, which is at most a record's, unless the payload ends first.
MUST_USE struct stint_error *inflater_fill(struct inflater *inflater, struct blocks *blocks, size_t size);

/// Drops what is undecoded or unread, so that another stream can begin.
void inflater_reset(struct inflater *inflater);
void inflater_release(struct inflater *inflater);
