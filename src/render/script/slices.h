// Text that is made in slices, on all workers, and written in order.
#pragma once

#include "base/workers.h"
#include "render/script/pipe_pages.h"

/// Appends the text of items FIRST up to END.
typedef struct stint_error *slice_formatter(void *context, size_t first, size_t end, unsigned worker, struct text *out);

/// Set the first two members, and zero the rest.
struct slice_writer {
	struct workers *workers;
	int fd;
	struct slice_buffer *buffers;
	struct pipe_pages pages;
};

MUST_USE struct stint_error *write_slices(struct slice_writer *writer, size_t items, size_t items_per_slice,
					  slice_formatter *format, void *context);

void slice_writer_release(struct slice_writer *writer);
