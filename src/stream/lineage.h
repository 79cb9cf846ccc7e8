// Every thread that a recording tells of, under the one that made it, with its process's last mappings.
// The timeline forgets threads that have exited, and knows no parents, so this reads the same records by itself.
#pragma once

#include "stream/stream.h"

struct lineage_mapping {
	struct mmap_record record;
	uint64_t end;
};

struct kin {
	int32_t pid, tid;
	/// NULL if the recording never says.
	const char *comm;
	/// Indexes. Whoever has no known parent is under the idle thread, which is the first, and its own parent.
	uint32_t parent, process;
	bool has_parent, has_exited;
	/// Of a process's main thread, in order and with no overlap.
	VECTOR(struct lineage_mapping) mappings;
};

/// A zeroed one is empty.
struct lineage {
	VECTOR_OF(struct kin);
	/// A tid may have been used again.
	SET(struct latest_kin {
		int32_t key;
		uint32_t index;
	}) latest;
	struct arena strings;
};

/// Reads the rest of the stream. Guests are left out.
MUST_USE struct stint_error *lineage_read(struct lineage *lineage, struct stream *stream, bool with_mappings);
void lineage_release(struct lineage *lineage);
