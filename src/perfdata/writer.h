// Writes a recording: a file, a directory, or the pipe format. One thread at a time.
//
// A file is valid at every moment. Whole records are appended, and only then does the header's data size grow; the
// feature bitmap is zero unless the table after the data is whole.
//
// The order of calls: open, begin, then features and records in any order, publish at any time, and finish. A pipe
// sends each feature as it is given, so give them before the records.
//
// What a reader needs of the features travels ahead as records. Tracepoints' formats are also copied before the data,
// where the header's obsolete section of event types points.
#pragma once

#include "perfdata/destination.h"
#include "perfdata/format.h"

enum writer_format {
	/// The pipe format for "-" and anything else that cannot seek; otherwise the file format.
	WRITE_AS_FITS,
	WRITE_PIPE,
	/// A directory with the file `data`, and parts that hold bare records.
	WRITE_DIRECTORY,
};

struct written_event {
	/// Of any age, in this machine's byte order. Zeros at its end are left out, so that older readers take it.
	const void *attr;
	size_t attr_size;
	/// If the first event's is NULL, no names or groups are written.
	const char *name;
	const uint64_t *ids;
	size_t id_count;
	/// Above 1 for a leader, whose members follow it. The name may be NULL.
	size_t group_size;
	const char *group_name;
};

struct writer;

/// It sets the request's kind, and writes the pipe format to whatever cannot seek.
MUST_USE struct stint_error *writer_open_as(struct output_request request, struct writer **out);

/// The same for a live recording with no other wishes. PATH "-" is standard output.
MUST_USE struct stint_error *writer_open(const char *path, enum writer_format format, struct writer **out);

/// A recording that was never published is removed.
void writer_free(struct writer *writer);
DEFINE_OWNED(writer)

bool writer_is_pipe(const struct writer *writer);

/// How many bytes it holds, written or not.
uint64_t writer_size(const struct writer *writer);

/// Writes the attrs and ids, and sets the features that name events and groups. TRACING_DATA is the body of that
/// feature, or NULL. It is written at once, so that an unfinished file has it too.
MUST_USE struct stint_error *writer_begin(struct writer *writer, const struct written_event *events, size_t count,
					  const struct text *tracing_data);

/// Sets a feature's body, which is copied. A pipe leaves out those that perf 6.1 cannot take from one.
MUST_USE struct stint_error *writer_feature(struct writer *writer, unsigned feature, const void *body, size_t size);

/// The same for a body that was built in a buffer, which is left empty.
MUST_USE struct stint_error *writer_feature_text(struct writer *writer, unsigned feature, struct text *body);

/// Sends a feature that has been set as a record too, so that a file which is never finished has it.
MUST_USE struct stint_error *writer_send_early(struct writer *writer, unsigned feature);

/// Adds whole records. They may wait in a buffer until the next flush.
MUST_USE struct stint_error *writer_append(struct writer *writer, const void *records, size_t size);

/// The same for records that were built in a buffer, which is left empty.
MUST_USE struct stint_error *writer_append_text(struct writer *writer, struct text *records);

/// After a failure, such as a full disk, a file keeps the whole records that fitted.
MUST_USE struct stint_error *writer_flush(struct writer *writer);

/// Gives the recording its name. What had that name becomes NAME.old.
MUST_USE struct stint_error *writer_publish(struct writer *writer);

/// Flushes, and writes the features. More records may follow, which withdraw the features until the next seal.
MUST_USE struct stint_error *writer_seal(struct writer *writer);

/// Seals and publishes.
MUST_USE struct stint_error *writer_finish(struct writer *writer);

struct destination *writer_destination(struct writer *writer);

/// One data.N of a directory. Each part may be written by a thread of its own, and is closed by its owner.
struct writer_part {
	int fd;
	uint64_t size;
};

MUST_USE struct stint_error *writer_add_part(struct writer *writer, struct writer_part *part);

/// Writes whole records at once. After a failure the part keeps those that fitted.
MUST_USE struct stint_error *writer_part_append(struct writer_part *part, const void *records, size_t size);
