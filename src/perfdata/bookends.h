// How a reader knows that the recorder got to the end, where no header says so: in a pipe, a directory or a copy.
//
// The recorder writes one bookend before its records and one after them. Each travels as RECORD_EVENT_TYPE: a magic
// number, and one more word.
#pragma once

#include "base/text.h"

/// "stintop1", "stintcl1", "stintfu1" and "stintso1"
#define OPENING_MAGIC 0x31706f746e697473ULL
#define CLOSING_MAGIC 0x316c63746e697473ULL
#define FULL_MAGIC 0x317566746e697473ULL
#define STOPPED_MAGIC 0x316f73746e697473ULL

/// HAS_ROUNDS is for a directory with one other file, whose rounds speak for the whole recording.
void encode_opening(struct text *out, bool has_rounds);
/// PART_BYTES is the size of a directory's other files together, or 0.
void encode_closing(struct text *out, uint64_t part_bytes);
/// Before the closing: the recorder stops because the file has reached its limit, though the work goes on.
void encode_full(struct text *out);
/// Before the closing: the command did not get to its own end, though its exit may have been recorded.
void encode_stopped(struct text *out);

/// What the records so far have said. A zeroed one has met none.
struct bookends {
	/// Openings, less closings. A merged recording has several of each.
	int64_t open;
	uint64_t part_bytes;
	bool is_full, was_stopped, has_rounds;
};

/// Takes any RECORD_EVENT_TYPE.
void bookends_meet(struct bookends *bookends, const uint8_t *record);
