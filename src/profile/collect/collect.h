// Turns a stream's samples into a profile, on all its workers.
#pragma once

#include "profile/filter.h"
#include "profile/profile.h"
#include "stream/shortfall.h"
#include "stream/stream.h"

struct collect_options {
	/// Of enum detail.
	unsigned details;
	/// How many frames of each call chain are kept. 0 leaves chains out.
	size_t most_frames;
	/// Of enum source_detail.
	unsigned source;
	uint64_t time_slot_ns;
	/// A sample weighs what its access cost, not its period.
	bool by_weight;
	/// For perf's own tables, whose shares stay perf's where they can: the kernel's chains get back only the
	/// callers that a whole chain lacks throughout a function.
	bool mends_sparingly;
	/// Only its CPUs and times are applied here.
	const struct filter *filter;
	/// The whole that the table's shares are of, and so the shortfall's.
	enum whole {
		WHOLE_IS_SHOWN,
		/// What the filter hides, too.
		WHOLE_IS_ALL,
		/// It needs DETAIL_STATE.
		WHOLE_IS_RUNNING,
	} whole;
	/// For a live stream: unless NULL, it is called before each window, and may end the collection there.
	struct stint_error *(*await_window)(void *context, bool *pause);
	void *context;
};

/// Reads the rest of the stream. PROFILE and SHORTFALL must be empty, and be released even after an error.
MUST_USE struct stint_error *profile_collect(struct stream *stream, const struct collect_options *options,
					     struct profile *profile, struct shortfall *shortfall);
