// `script`: a recording's samples as text, in time order.
#pragma once

#include "base/flag.h"
#include "render/script/script_fields.h"
#include "stream/walk.h"

/// Where an event's samples go.
struct event_file {
	int fd;
	/// The first event that has this file, which may be itself. That one counts the samples.
	uint32_t shared_with;
	uint64_t samples;
};

struct script_options {
	struct field_choice fields;
	/// How many frames of each call chain are printed. 0 prints the sample's own address on its line instead.
	size_t most_frames;
	/// Of enum source_detail: what is shown by the events that have call chains, or the field srcline.
	unsigned source;
	bool nanoseconds;
	/// Times count from the first sample.
	bool relative_times;
	/// Times count from the line before.
	bool delta_times;
	/// Narrow columns for the thread's name and the CPU.
	bool terse;
	/// A chain ends with the first of these functions.
	struct word_list last_functions;
	/// By event. The samples of any further ones go with the other records.
	struct {
		struct event_file *items;
		size_t count;
	} event_files;
	/// A bit for each type of the kernel's records that is printed among the samples.
	uint64_t other_records;
	const struct filter *filter;
};

/// Reads the rest of the stream.
MUST_USE struct stint_error *write_script(struct stream *stream, const struct script_options *options, int fd);
