// Turns a stream's samples into a profile, on all its workers.
#pragma once

#include "profile/callers.h"
#include "profile/filter.h"
#include "profile/keys/fields.h"
#include "stream/walk.h"

struct collect_options {
	/// Of enum detail.
	unsigned details;
	/// How many frames of each call chain are kept. 0 leaves chains out.
	size_t most_frames;
	/// Of enum source_detail.
	unsigned source;
	uint64_t time_slot_ns;
	/// Unless NULL, contexts get the traits that these extract. Their details must be among the above.
	const struct columns *columns;
	/// Unless NULL, a sample weighs this field, not its period. Events without it are left out.
	const struct trace_choice *weight_field;
	/// A sample weighs what its access cost, not its period.
	bool by_weight;
	enum mending mending;
	/// They need chains.
	struct caller_patterns callers;
	/// The reader shows no function, and picks none, so it does not miss their names.
	bool ignores_names;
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
	/// As in struct walk_options.
	struct stint_error *(*await_window)(void *context, bool *pause);
	void *context;
};

/// Reads the rest of the stream. PROFILE must be empty, and be released even after an error.
MUST_USE struct stint_error *profile_collect(struct stream *stream, const struct collect_options *options,
					     struct profile *profile);

/// The profile lasts only for the call.
typedef struct stint_error *batch_taker(void *context, const struct profile *profile);

/// Likewise, for details such as time that make a profile grow with its recording: gives TAKE at least one profile,
/// each of a bounded part of the samples. Where one ends depends on the workers.
MUST_USE struct stint_error *profile_collect_batches(struct stream *stream, const struct collect_options *options,
						     batch_taker *take, void *context);
