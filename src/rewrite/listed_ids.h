// Completes a recording's table of build ids.
//
// The table has one id for a path, so a path from which several builds ran gets none.
#pragma once

#include "stream/stream.h"

/// The user's word for a file of the host, which is then not looked for.
struct known_id {
	char *path;
	struct build_id id;
};

struct known_ids {
	VECTOR_OF(struct known_id);
};

/// Reads the whole stream, and adds to OUTPUT's table the binaries that its samples are in, or ALL that were mapped.
MUST_USE struct stint_error *list_build_ids(struct stream *stream, bool all, const struct known_ids *known,
					    struct recording *output);
