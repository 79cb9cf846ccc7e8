// The pipeline: any recording, as a series of windows.
//
// The stream indexes records until a window is full and the rounds make it safe to end, then sorts only the side-band
// records and applies them to the timeline. Samples stay where they were read. Where a window ends never changes what
// a sample is named, or the order of samples.
//
// Output is the same byte for byte at any number of workers, and from a file or a pipe.
#pragma once

#include "base/workers.h"
#include "stream/call_log.h"
#include "stream/census.h"
#include "stream/passes/view.h"
#include "stream/shortfall.h"
#include "stream/window.h"

struct stream_options {
	/// "-" is standard input.
	const char *path;
	/// The stream adds what the recording says of its machine.
	struct binary_search search;
	/// 0 means one for each CPU.
	unsigned workers;
	const struct notes *notes;
	/// NULL for each event by itself.
	const struct view *view;
	/// The path is a pipe from a recorder in this process.
	bool live;
	struct call_choice calls;
	/// See stream/passes/interpreter_frames.c.
	bool hides_interpreters;
	/// An entry's `sequence` must be its place for a plain reader. A directory is then held in memory whole.
	bool keeps_file_order;
	/// See stream/passes/branch_history.c.
	bool adds_branches;
};

struct stream;

MUST_USE struct stint_error *stream_open(const struct stream_options *options, struct stream **out);
void stream_free(struct stream *stream);
DEFINE_OWNED(stream)

/// Before the first window: spares it loading again what an earlier stream of the same recording has loaded. That one
/// must have had a window, and outlive it.
void stream_borrow_binaries(struct stream *stream, const struct stream *earlier);

/// Whether the recording can be opened and read once more.
bool stream_is_repeatable(const struct stream *stream);

/// What a consumer needs. It says so before the first window.
struct stream_needs {
	bool time_order;
	/// It will want the names of functions, so the kernel's, which are slow to get, are worth fetching ahead.
	bool symbols;
	/// A bit for each type of the kernel's records that it wants among the samples.
	uint64_t other_records;
	/// Of enum wait_need.
	unsigned of_waits;
	/// Windows are to have it, and then have nothing but samples.
	bool parallelism;
};

void stream_set_needs(struct stream *stream, struct stream_needs needs);

/// How waits are cut by time. A consumer fills it in before the first window.
struct time_cuts *stream_time_cuts(struct stream *stream);

/// Replaces the view that it was opened with, before the first window.
MUST_USE struct stint_error *stream_set_view(struct stream *stream, const struct view *view);

/// Makes a view's first reading now, if it has one that would else wait for the first window.
MUST_USE struct stint_error *stream_survey(struct stream *stream);

/// Before the first window: NEEDS_WAKERS continues each wait's chain with its waker's, and NEEDS_OBJECTS with a frame
/// for what it was on. See stream/passes/cause_frames.c.
void stream_add_cause_frames(struct stream *stream, unsigned kinds, bool notes_their_lack);

/// Makes one event of those that a hybrid CPU has for its kinds of core, before the first window. A view does so too.
MUST_USE struct stint_error *stream_join_cores(struct stream *stream);

/// The next window, which is valid until the next call, or NULL after the last. Readers of samples use stream/walk.h.
MUST_USE struct stint_error *stream_next(struct stream *stream, const struct window **out);

/// For a consumer that wants only what the timeline comes to know.
MUST_USE struct stint_error *stream_skip_to_end(struct stream *stream);

/// As of the latest window, of which there must have been one.
const struct timeline *stream_timeline(const struct stream *stream);
const struct recording *stream_recording(const struct stream *stream);
/// Of the records read so far.
const struct census *stream_census(const struct stream *stream);
struct workers *stream_workers(const struct stream *stream);

/// Whether a worker is loading the kernel's symbols, so that asking for one would wait.
bool stream_is_preloading(const struct stream *stream);

/// What the walks over it that have ended found to be missing.
struct shortfall *stream_shortfall(struct stream *stream);

/// Tells the recording's notes of these KINDS, of enum missing. Every reader does so once it has read.
MUST_USE struct stint_error *stream_note_missing(struct stream *stream, unsigned kinds);
