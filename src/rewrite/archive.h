// Packs a recording and the files that name its samples into one tar file. docs/recordings.md defines the layout.
#pragma once

#include "stream/stream.h"

struct archive_summary {
	/// Beside the recording.
	size_t files;
	uint64_t bytes;
};

/// OUTPUT "-" is standard output. A binary that cannot be found is left out, with a warning.
MUST_USE struct stint_error *archive_write(const struct stream_options *input, bool any_owner, const char *output,
					   struct archive_summary *summary);
