// The header of a perf.data file, with the tables of events and features that it points to.
#pragma once

#include "base/part.h"
#include "perfdata/recording.h"

/// Where the records of a file are.
struct data_extent {
	uint64_t start, end;
	/// Where the header says that they end. More than `end` if the file was cut.
	uint64_t promised_end;
	/// The recorder did not close the file, so the records are taken to run to its end.
	bool unfinished;
};

/// Whether SIZE bytes begin as a recording does, in either format or byte order.
bool header_has_magic(const uint8_t *bytes, size_t size);

/// Reads the first PIPE_HEADER_SIZE bytes, of which SIZE exist, and sets the recording's format and byte order.
MUST_USE struct stint_error *header_identify(struct recording *recording, const uint8_t *bytes, size_t size);

/// Reads the events and features of a recording in the file format.
MUST_USE struct stint_error *header_read(struct recording *recording, const struct file_part *part,
					 struct data_extent *extent);
