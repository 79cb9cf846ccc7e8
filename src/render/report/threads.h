// What `report` says of threads, besides their samples: --tasks and --mmaps, and -T.
#pragma once

#include "stream/lineage.h"

/// The tree of threads, each with the mappings that were read.
MUST_USE struct stint_error *write_lineage(const struct lineage *lineage, int fd);

/// The counts that threads left as they ended: a line for each thread, or with IS_RAW for each of its events.
MUST_USE struct stint_error *text_thread_counts(struct text *out, const struct census *census,
						const struct recording *recording, bool is_raw);
