// An analysis's tables as text, or as JSON with an object on each line.
#pragma once

#include "analysis/table.h"
#include "base/text.h"

#include <pthread.h>

/// A row that is yet to be formatted, and where it belongs in its batch's text.
struct waiting_row {
	const struct table_shape *shape;
	size_t place, first_cell;
};

struct table_batch {
	struct text text;
	VECTOR(struct waiting_row) rows;
	VECTOR(union table_cell) cells;
};

struct table_writer {
	struct table_sink sink;
	int fd;
	bool json;
	struct table_batch filling;
	/// That of the last row, and how many cells it has.
	const struct table_shape *shape;
	size_t cells;

	/// Guards what follows, and the descriptor.
	pthread_mutex_t lock;
	struct table_batch earlier;
	struct text out;
	struct stint_error *error;
};

/// Give the analysis `sink`. The writer must not move.
void table_writer_init(struct table_writer *writer, int fd, bool json, bool colour);
void table_writer_release(struct table_writer *writer);
