// The binaries that a reader of a recording can come to ask about: those of its samples' frames, branches and data.
#pragma once

#include "binary/carried/carried_write.h"
#include "stream/stream.h"

struct hit_binary {
	struct binary *key;
	/// Some sample's code is in it, not merely its data.
	bool ran;
};

/// In the order of their first use. A zeroed one is empty.
struct hit_binaries {
	SET_OF(struct hit_binary);
	/// Set it beforehand if no debug information need be sought.
	bool without_source;
	/// Likewise, to have `places` list all that may need a name.
	bool with_places;
	SET(struct wanted_place) places;
};

/// Reads the whole stream. It unwinds each sample and asks for the source of each place, so that every file which
/// those need has been sought.
MUST_USE struct stint_error *hit_binaries_find(struct stream *stream, struct hit_binaries *hits);
void hit_binaries_release(struct hit_binaries *hits);
