// Records that are to be merged into a recording by their times.
#pragma once

#include "base/text.h"
#include "perfdata/writer.h"

struct addition {
	uint64_t time;
	size_t offset;
};

/// A zeroed one is empty. Add, then sort, then write.
struct additions {
	struct text bytes;
	VECTOR(struct addition) list;
	size_t written;
};

/// Lists the records that were appended to `bytes` from START on. Those of time 0 belong to the opening.
MUST_USE struct stint_error *additions_list(struct additions *additions, size_t start, uint64_t time);

/// Equal times keep their order.
void additions_sort(struct additions *additions);

/// Writes those that are left, up to this time.
MUST_USE struct stint_error *additions_write(struct additions *additions, uint64_t time, struct writer *writer);
void additions_release(struct additions *additions);
