// Copies a recording in any form, record by record, to a plain file or pipe that stock perf reads. The caller decides
// what becomes of each record.
//
// The order of calls: open, change `events` and the recording's build ids at will, begin, next and write in turn, and
// finish.
#pragma once

#include "perfdata/reader.h"
#include "rewrite/carry.h"

/// A zeroed one is ready to be opened.
struct copier {
	struct reader *reader;
	struct recording *recording;
	struct writer *writer;
	struct written_events events;
	/// The position of the last record that was read, from 1, as in a stream's entries.
	uint64_t sequence;
	/// Of those that were written.
	uint64_t records, samples;

	size_t events_read, build_ids_sent;
	/// Those that a pipe was sent at its start.
	bool features_sent[FEATURE_BITS];
	uint32_t cpus, block;
	struct text scratch;
};

MUST_USE struct stint_error *copier_open(struct copier *copier, struct reader_options input, bool any_owner,
					 const char *output);
MUST_USE struct stint_error *copier_begin(struct copier *copier);

/// The next record that is neither packaging nor part of the new header. The one before it is no longer valid.
MUST_USE struct stint_error *copier_next(struct copier *copier, struct record *record);

/// Writes the record that was just read, or BYTES in its place.
MUST_USE struct stint_error *copier_write(struct copier *copier, const struct record *record, const uint8_t *bytes);

/// The output gets its name only now.
MUST_USE struct stint_error *copier_finish(struct copier *copier);
void copier_release(struct copier *copier);

/// A pipe may bring an event at any time, but a file lists them all first. COUNT is how many it had at its start.
MUST_USE struct stint_error *require_no_new_events(const struct recording *recording, size_t count);
