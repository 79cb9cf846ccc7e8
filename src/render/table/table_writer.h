// An analysis's tables as text, or as JSON with an object on each line.
#pragma once

#include "analysis/table.h"
#include "base/text.h"

struct table_writer {
	struct table_sink sink;
	int fd;
	struct text out;
	/// That of the last row.
	const struct table_shape *shape;
	struct stint_error *error;
};

/// Give the analysis `sink`. The writer must not move.
void table_writer_init(struct table_writer *writer, int fd, bool json, bool colour);
void table_writer_release(struct table_writer *writer);
