// Output that is written in pieces to a descriptor, as it is or through gzip.
#pragma once

#include "base/text.h"

/// Set the first two members, and zero the rest.
struct sink {
	int fd;
	bool gzip;
	/// Writers append here.
	struct text out;
	struct z_stream_s *deflater;
};

/// Writes what has been appended, if that is enough to be worth it.
MUST_USE struct stint_error *sink_drain(struct sink *sink);
MUST_USE struct stint_error *sink_finish(struct sink *sink);
void sink_release(struct sink *sink);
