// The bytes of a recording's records, from a file, a pipe, the files of a directory or the members of an archive.
#pragma once

#include "base/text.h"
#include "perfdata/header.h"
#include "perfdata/prereads.h"

struct input {
	struct lane lane;
	struct blocks *blocks;
	/// The file that is being read.
	const char *path;
	int fd;
	/// Where it starts in the archive, if there is one. No other position counts this.
	uint64_t base;
	bool seekable;
	struct data_extent extent;
	/// Where the lane's `end` is in that file.
	uint64_t position;
	/// They begin there.
	struct prereads prereads;
	/// `bytes_read` when they were last planned.
	uint64_t read_at_plan;

	const struct recording *recording;
	/// How many of its files after the first.
	size_t parts_begun;
	/// For a progress bar. The total is 0 for a stream.
	uint64_t bytes_read, bytes_total;
};

/// Opens the recording's path, which is "-" for standard input, and reads its header.
MUST_USE struct stint_error *input_open(struct input *input, struct recording *recording, struct blocks *blocks);
void input_release(struct input *input);

/// Makes SIZE bytes ready, which is at most a record's, unless the file ends first.
MUST_USE struct stint_error *input_fill(struct input *input, size_t size);

/// Plans to read as much of a file as was read since the last call.
void input_plan_reads(struct input *input);

/// Consumes SIZE bytes, and appends them to KEPT unless that is NULL. WHOLE says whether the file had them.
MUST_USE struct stint_error *input_consume(struct input *input, uint64_t size, struct text *kept, bool *whole);

/// Drops what is left of this file, and says how much that was. Of a stream, only what has arrived counts.
uint64_t input_abandon(struct input *input);

/// Goes on to a directory's next file, if it has one.
MUST_USE struct stint_error *input_next_part(struct input *input, bool *found);

/// Whether all that a stream's writer has sent so far has been consumed.
bool input_is_drained(const struct input *input);

static inline uint64_t input_offset(const struct input *input)
{
	return input->position - lane_ready(&input->lane);
}
