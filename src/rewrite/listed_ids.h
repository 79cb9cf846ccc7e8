// Completes a recording's table of build ids.
//
// The table has one id for a path, so a path from which several builds ran gets none.
#pragma once

#include "stream/stream.h"

/// Reads the whole stream, and adds to OUTPUT's table the binaries that its samples are in, or ALL that were mapped.
MUST_USE struct stint_error *list_build_ids(struct stream *stream, bool all, struct recording *output);
