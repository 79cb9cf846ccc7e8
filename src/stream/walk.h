// The one way through a recording's samples. It takes the stream's windows, leaves out what is damaged or filtered,
// finishes call chains (stream/walk_chains.h), and keeps the stream's account of what is missing.
//
// There are three ways to go, each after walk_begin():
// - walk_next() gives one sample after another on the caller's thread.
// - walk_visit() hands slices to a visitor on all workers, in any order. Its loop over slice_next() is inline.
// - walk_next_window() and walk_slice() are for a reader that shares out each window by itself.
#pragma once

#include "stream/filter.h"
#include "stream/stream.h"
#include "unwind/unwinder.h"

/// What becomes of the chains that the kernel walked by frame pointers; see unwind/walked_chain.h.
enum mending {
	MEND_FULLY,
	/// For perf's own tables, whose shares stay perf's where they can: a chain gets back only the callers that a
	/// whole chain lacks throughout a function.
	MEND_SPARINGLY,
	/// They are shown as they were recorded, and what they lack is estimated from some of them.
	MEND_NOTHING,
};

struct walk_options {
	struct stream_needs needs;
	enum mending mending;
	/// It may be NULL.
	const struct filter *filter;
	/// Only the filter's CPUs and times apply, since the reader counts what the rest hides.
	bool keeps_hidden;
	/// For a live stream: unless NULL, it is called before each window, and may end the walk there.
	struct stint_error *(*await_window)(void *context, bool *pause);
	void *context;
};

/// One worker's part in a walk.
struct walker {
	unsigned number;
	enum mending mending;
	/// NULL if every sample passes.
	const struct filter *filter;
	bool keeps_hidden;
	struct shortfall shortfall;
	struct unwinder unwinder;
	struct mended_chain mended;
};

/// A run of a window's entries, of which those from `index` on are yet to be seen.
struct slice {
	struct walker *walker;
	const struct window *window;
	size_t index, end;
};

/// A zeroed one can be released.
struct walk {
	struct stream *stream;
	struct walk_options options;
	/// NULL before the first and after the last.
	const struct window *window;
	bool has_ended;
	/// One for each worker that has had a slice.
	struct walker *walkers[MOST_WORKERS];
	/// Where walk_next() is.
	struct slice slice;
	struct observation seen;
};

/// It will read the rest of the stream, which must outlive it.
void walk_begin(struct walk *walk, struct stream *stream, const struct walk_options *options);
void walk_release(struct walk *walk);

/// Sets `window`. At the end, the stream's shortfall gains what the workers found.
MUST_USE struct stint_error *walk_next_window(struct walk *walk);

/// The entries of the window from FIRST up to END, for that worker alone.
MUST_USE struct stint_error *walk_slice(struct walk *walk, unsigned worker, size_t first, size_t end,
					struct slice *slice);

typedef struct stint_error *slice_visitor(void *context, struct slice slice);

/// Visits all that is left, in slices of up to MOST entries.
MUST_USE struct stint_error *walk_visit(struct walk *walk, size_t most, slice_visitor *visit, void *context);

/// Whether the walker's filter lets a record through.
static inline bool walker_passes(const struct walker *walker, const struct window *window,
				 const struct observation *seen)
{
	if (LIKELY(!walker->filter))
		return true;
	return walker->keeps_hidden ? filter_spans(walker->filter, &seen->sample)
				    : filter_shows_record(walker->filter, window, seen);
}

/// Observes the slice's next record that is whole and passes. SEEN is as for window_observe(). False at the end.
MUST_USE ALWAYS_INLINE bool slice_next(struct slice *slice, struct observation *seen)
{
	while (slice->index < slice->end) {
		window_look_ahead(slice->window, slice->index, slice->end);
		if (UNLIKELY(!window_observe(slice->window, slice->index++, seen)))
			slice->walker->shortfall.damaged++;
		else if (walker_passes(slice->walker, slice->window, seen))
			return true;
	}
	return false;
}

/// What walk_next() does at the end of a window.
MUST_USE struct stint_error *walk_refill(struct walk *walk);

/// Gives the next sample, or other record that was asked for, until the next call; NULL after the last. They come in
/// order of time if the needs say so. It is of `walk->window`, and its walker is `walk->slice.walker`.
MUST_USE static inline struct stint_error *walk_next(struct walk *walk, const struct observation **seen)
{
	*seen = NULL;
	while (UNLIKELY(!slice_next(&walk->slice, &walk->seen))) {
		TRY(walk_refill(walk));
		if (walk->has_ended)
			return NULL;
	}
	*seen = &walk->seen;
	return NULL;
}

/// Decodes the fields after the call chain. False if the sample is damaged there, and must be left out.
MUST_USE static inline bool walker_extras(struct walker *walker, const struct observation *seen,
					  struct sample_extras *extras)
{
	if (LIKELY(sample_decode_extras(seen->format, &seen->sample, extras)))
		return true;
	walker->shortfall.damaged++;
	return false;
}

/// A reader that lists samples tells here whether it found a name for each one's own place, which is in BINARY.
MUST_USE static inline struct stint_error *walker_count_name(struct walker *walker, const struct observation *seen,
							     struct binary *binary, bool named)
{
	return shortfall_weigh(&walker->shortfall, use_of_leaf(binary, seen->sample.mode, NULL), named, 1);
}
