#include "render/slices.h"

struct batch {
	struct slice_writer *writer;
	size_t items, items_per_slice;
	slice_formatter *format;
	void *context;
	/// Only the task whose turn it is may touch this.
	bool failed;
};

static struct stint_error *write_slice(void *context, size_t slice, unsigned worker)
{
	struct batch *batch = context;
	struct text *text = &batch->writer->buffers[worker].text;
	size_t first = slice * batch->items_per_slice;
	text->count = 0;
	struct stint_error *error =
		batch->format(batch->context, first, MIN(first + batch->items_per_slice, batch->items), worker, text);
	workers_await_turn(batch->writer->workers, slice);
	if (!error && !batch->failed)
		error = text_flush(text, batch->writer->fd);
	batch->failed |= error != NULL;
	workers_pass_turn(batch->writer->workers);
	return error;
}

struct stint_error *write_slices(struct slice_writer *writer, size_t items, size_t items_per_slice,
				 slice_formatter *format, void *context)
{
	items_per_slice = workers_slice_size(writer->workers, items, items_per_slice);
	struct batch batch = { writer, items, items_per_slice, format, context };
	return workers_run(writer->workers, howmany(items, items_per_slice), write_slice, &batch);
}

void slice_writer_release(struct slice_writer *writer)
{
	for (size_t i = 0; i < MOST_WORKERS; i++)
		text_release(&writer->buffers[i].text);
}
