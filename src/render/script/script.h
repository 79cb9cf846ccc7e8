// `script`: a recording's samples as text, in time order.
#pragma once

#include "render/script/script_fields.h"
#include "stream/walk.h"

struct script_options {
	struct field_choice fields;
	/// How many frames of each call chain are printed. 0 prints the sample's own address on its line instead.
	size_t most_frames;
	/// Of enum source_detail: what is shown by the events that have call chains, or the field srcline.
	unsigned source;
	bool nanoseconds;
	/// Times count from the first sample.
	bool relative_times;
	/// A bit for each type of the kernel's records that is printed among the samples.
	uint64_t other_records;
	const struct filter *filter;
};

/// Reads the rest of the stream.
MUST_USE struct stint_error *write_script(struct stream *stream, const struct script_options *options, int fd);
