// Reads the records of any recording, in the order in which they are stored: whole, decompressed, in our byte order
// and matched to their events.
//
// Damage ends the reading of a file, not the reader: every whole record before it is delivered, and a warning says
// what was left out. It is an error only if no record could be read at all.
#pragma once

#include "perfdata/blocks.h"
#include "perfdata/records.h"

struct record {
	/// NULL after the last record. It stays in place until reader_release_before() is given a later block.
	const uint8_t *bytes;
	/// 0 if it has none.
	uint64_t time;
	/// Where it is in its file. For a compressed record, where the one that holds it is.
	uint64_t offset;
	uint32_t type;
	/// The index of its event. NO_EVENT for the tool's own types.
	uint32_t event;
	uint32_t block;
};

struct reader_options {
	/// "-" is standard input.
	const char *path;
	const struct notes *notes;
	/// Keep the traces that follow AUXTRACE records, for reader_payload(), instead of skipping them with a note.
	bool keep_aux;
	/// The caller passes on the records of unknown types, so there is no note of having skipped them.
	bool keep_unknown;
};

struct reader;

/// Reads as far as is needed to know the events, also in a pipe.
MUST_USE struct stint_error *reader_open(const struct reader_options *options, struct reader **out);
void reader_free(struct reader *reader);
DEFINE_OWNED(reader)

struct recording *reader_recording(struct reader *reader);

MUST_USE struct stint_error *reader_next(struct reader *reader, struct record *record);

/// The short way through the bulk of a recording: the bytes that come next, from which lane_take_sample() may take, or
/// NULL. Only reader_next() brings more.
struct lane *reader_plain_lane(struct reader *reader);

/// The index of the event of one of the kernel's records, or NO_EVENT.
uint32_t event_index_of(const struct recording *recording, const uint8_t *record, bool is_sample);

/// Takes a whole sample, if one is next. Its `offset` is left out. ONLY is the layout of the recording's only event, or
/// NULL.
static inline bool lane_take_sample(struct lane *lane, const struct recording *recording,
				    const struct sample_layout *only, struct record *record)
{
	const uint8_t *bytes = lane->at;
	size_t ready = lane->end - bytes, size;
	if (ready < sizeof(struct perf_event_header) || record_type(bytes) != PERF_RECORD_SAMPLE ||
	    (size = record_size(bytes)) > ready)
		return false;
	uint32_t event = only ? 0 : event_index_of(recording, bytes, true);
	if (event == NO_EVENT)
		return false;
	const struct sample_layout *layout = only ? only : &recording->events.items[event].layout;
	if (size < layout->head_size)
		return false;
	*record = (struct record){ bytes, layout->time ? load_u64(bytes + layout->time) : 0, .type = PERF_RECORD_SAMPLE,
				   .event = event, .block = lane->block->serial };
	lane->at += size;
	return true;
}

/// The lane's next record if that is whole and of this type, or NULL.
static inline const uint8_t *lane_peek(const struct lane *lane, uint32_t type)
{
	size_t ready = lane->end - lane->at, least = sizeof(struct perf_event_header);
	bool is_there = ready >= least && record_type(lane->at) == type && record_size(lane->at) >= least;
	return is_there && record_size(lane->at) <= ready ? lane->at : NULL;
}

/// While this is on, other threads may read the recording: reader_next() gives no record, as it does at the end, in
/// place of one that could change it.
void reader_share(struct reader *reader, bool shared);

/// Plans to read as much as was read since the last call. Other threads may then do that, with reader_help(), while
/// this one takes records. They must have returned before the reader is freed or gives back its memory.
void reader_plan_reads(struct reader *reader);
void reader_help(struct reader *reader);

bool reader_has_ended(const struct reader *reader);

/// Whether reading never waits for a writer.
bool reader_is_file(const struct reader *reader);

/// The bytes that followed the last record outside its size, if that was an AUXTRACE.
struct cursor reader_payload(const struct reader *reader);

/// Lets go of the records whose `block` is less than this one.
void reader_release_before(struct reader *reader, uint32_t block);

/// Gives back the memory for records, none of which may be in use, once the reader has ended.
void reader_release_all(struct reader *reader);

/// Whether the next record has yet to be written to the pipe.
bool reader_would_wait(const struct reader *reader);

/// Before the first record: makes a directory's files one stream with rounds, which takes a reading of them all. Its
/// records have no `offset`. One without times, or of the other byte order, stays as it is.
MUST_USE struct stint_error *reader_merge_files(struct reader *reader);

/// Whether FINISHED_ROUND records speak for the whole recording, which as a rule they do not in a directory.
bool reader_has_one_stream(const struct reader *reader);

/// Tells the notes how far the reading has come.
void reader_note_progress(const struct reader *reader);
