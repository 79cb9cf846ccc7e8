// Puts build ids into the records of mappings themselves, where a reader of a pipe finds them in time.
#pragma once

#include "base/set.h"
#include "base/text.h"
#include "perfdata/reader.h"
#include "stream/stream.h"

struct mapped_path {
	const char *key;
	struct build_id id;
	bool is_used;
};

/// A zeroed one is empty.
struct mapping_ids {
	SET_OF(struct mapped_path);
	struct strings paths;
	bool drops_unused;
	/// Some mapping that samples may need has got an id, in place of its inode.
	bool gave_id;
	struct text record;
};

/// Takes the ids of the host's programs from the table of OUTPUT. Unless STREAM is NULL, it is read whole, and the
/// mappings of the files that none of its samples needs will be dropped.
MUST_USE struct stint_error *mapping_ids_prepare(struct mapping_ids *ids, const struct recording *output,
						 struct stream *stream);

/// Replaces the BYTES of an MMAP or MMAP2 record by what is to be written, until the next call, or by NULL.
MUST_USE struct stint_error *mapping_ids_rewrite(struct mapping_ids *ids, const struct recorded_event *event,
						 const uint8_t **bytes);

void mapping_ids_release(struct mapping_ids *ids);
