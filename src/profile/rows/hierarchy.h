// A table's rows, nested: grouped by the first key, each group by the second, and so on.
#pragma once

#include "profile/rows/rows.h"

struct nested_row {
	/// For a group: its sums, and no chains.
	struct row row;
	/// The index of the key that it is about.
	size_t level;
};

/// In the order of printing. A zeroed one is empty.
struct hierarchy {
	VECTOR_OF(struct nested_row);
	struct arena arena;
};

/// Reorders the table's rows, which must all be there. Groups and rows under LEAST_PERCENT are left out.
MUST_USE struct stint_error *hierarchy_build(const struct rows *rows, struct row_table *table,
					     const struct columns *keys, double least_percent,
					     struct hierarchy *hierarchy);
void hierarchy_release(struct hierarchy *hierarchy);
