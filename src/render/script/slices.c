#include "render/script/slices.h"

#include "base/pages.h"

enum {
	BUFFERS_EACH = 4,
	/// A worker may have begun one slice more than it has buffers.
	MOST_UNWRITTEN = (BUFFERS_EACH + 1) * MOST_WORKERS
};

struct slice_buffer {
	struct text text;
	bool is_taken;
} __attribute__((aligned(CACHE_LINE)));

/// No worker waits for its turn to write: it leaves its slice to whoever finishes the ones before.
struct batch {
	struct slice_writer *writer;
	size_t items, items_per_slice;
	slice_formatter *format;
	void *context;

	/// Guards what follows, and whether a buffer is taken.
	pthread_mutex_t lock;
	pthread_cond_t slice_written;
	struct slice_buffer *finished[MOST_UNWRITTEN];
	size_t written;
	/// Nothing from this slice on is written.
	size_t first_failed;
};

static struct slice_buffer *take_buffer(struct batch *batch, unsigned worker)
{
	struct slice_buffer *own = &batch->writer->buffers[(size_t)worker * BUFFERS_EACH];
	size_t at = 0;
	pthread_mutex_lock(&batch->lock);
	while (own[at].is_taken)
		if (!(at = (at + 1) % BUFFERS_EACH))
			pthread_cond_wait(&batch->slice_written, &batch->lock);
	own[at].is_taken = true;
	pthread_mutex_unlock(&batch->lock);
	return &own[at];
}

/// Called with the lock held. The next slice leaves `finished` while it is written, so there is one writer at a time.
static struct stint_error *write_finished(struct batch *batch)
{
	struct stint_error *error = NULL;
	for (struct slice_buffer *buffer; (buffer = TAKE(batch->finished[batch->written % MOST_UNWRITTEN]));) {
		if (batch->written < batch->first_failed) {
			pthread_mutex_unlock(&batch->lock);
			error = pipe_pages_flush(&batch->writer->pages, &buffer->text, batch->writer->fd);
			pthread_mutex_lock(&batch->lock);
		}
		if (error)
			batch->first_failed = 0;
		buffer->is_taken = false;
		batch->written++;
		pthread_cond_broadcast(&batch->slice_written);
	}
	return error;
}

static struct stint_error *write_slice(void *context, size_t slice, unsigned worker)
{
	struct batch *batch = context;
	struct slice_buffer *buffer = take_buffer(batch, worker);
	size_t first = slice * batch->items_per_slice, end = MIN(first + batch->items_per_slice, batch->items);
	buffer->text.count = 0;
	struct stint_error *error = batch->format(batch->context, first, end, worker, &buffer->text);

	pthread_mutex_lock(&batch->lock);
	if (error)
		batch->first_failed = MIN(batch->first_failed, slice);
	batch->finished[slice % MOST_UNWRITTEN] = buffer;
	struct stint_error *write_error = write_finished(batch);
	pthread_mutex_unlock(&batch->lock);
	if (!write_error)
		return error;
	stint_error_free(error);
	return write_error;
}

static size_t count_buffers(const struct slice_writer *writer)
{
	return (size_t)workers_count(writer->workers) * BUFFERS_EACH;
}

struct stint_error *write_slices(struct slice_writer *writer, size_t items, size_t items_per_slice,
				 slice_formatter *format, void *context)
{
	if (!writer->buffers)
		TRY_ALLOC(writer->buffers = cache_alloc(count_buffers(writer) * sizeof(*writer->buffers)));
	items_per_slice = workers_slice_size(writer->workers, items, items_per_slice);
	struct batch batch = { writer,
			       items,
			       items_per_slice,
			       format,
			       context,
			       PTHREAD_MUTEX_INITIALIZER,
			       PTHREAD_COND_INITIALIZER,
			       .first_failed = SIZE_MAX };
	return workers_run(writer->workers, howmany(items, items_per_slice), write_slice, &batch);
}

void slice_writer_release(struct slice_writer *writer)
{
	for (size_t i = 0; writer->buffers && i < count_buffers(writer); i++)
		text_release(&writer->buffers[i].text);
	free(TAKE(writer->buffers));
	pipe_pages_release(&writer->pages);
}
