// ID_INDEX records, which say where each id's descriptor was opened and, in an optional tail, whose guest it is.
#pragma once

#include "base/text.h"
#include "perfdata/sample.h"

struct indexed_id {
	uint64_t id, ring;
	/// -1 means any.
	int64_t cpu, tid;
	/// The hypervisor's pid, or 0 for the host.
	int64_t machine_pid, vcpu;
};

struct id_index {
	size_t count;
	struct words entries;
	/// Empty unless the record is long enough to have one.
	struct words tail;
};

/// Empty if the record is too short for its count.
struct id_index id_index_of(const uint8_t *record);
struct indexed_id id_index_at(const struct id_index *index, size_t position);

/// Appends as many records as the ids need, each with its tail.
void encode_id_index_with_tail(struct text *out, const struct indexed_id *ids, size_t count);
