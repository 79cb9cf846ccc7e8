// Lists the longest single waits, each with its time, thread, object, waker and stack.
#pragma once

#include "stream/filter.h"
#include "stream/stream.h"

struct longest_options {
	const struct filter *filter;
	size_t most_waits, most_frames;
	/// Of enum source_detail.
	unsigned source;
	bool nanoseconds;
};

/// Reads the rest of the stream.
MUST_USE struct stint_error *text_longest_waits(struct text *out, struct stream *stream,
						const struct longest_options *options);
