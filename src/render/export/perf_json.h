// `data convert --to-json`: a recording's header and every sample, in perf's layout.
#pragma once

#include "stream/filter.h"
#include "stream/stream.h"

struct perf_json_options {
	const struct filter *filter;
	size_t most_frames;
};

/// Reads the rest of the stream.
MUST_USE struct stint_error *write_perf_json(struct stream *stream, const struct perf_json_options *options, int fd);
