// The distinct binaries of a recording, by build id.
#pragma once

#include "base/words.h"
#include "stream/stream.h"

struct build_id_entry {
	struct {
		const char *path;
		struct build_id id;
	} key;
};

/// A zeroed one is empty.
struct build_ids {
	SET_OF(struct build_id_entry);
	struct strings paths;
};

/// Those that the recording's table lists, and then those that its mappings carry.
MUST_USE struct stint_error *build_ids_recorded(struct reader *reader, struct build_ids *ids);

/// Those that a sample or its call chain fell in, in the order of their paths.
MUST_USE struct stint_error *build_ids_hit(struct stream *stream, struct build_ids *ids);

void build_ids_release(struct build_ids *ids);
