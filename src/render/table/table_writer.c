#include "render/table/table_writer.h"

#include "base/pages.h"
#include "render/table/table_row.h"

enum {
	WORTH_WRITING = 256 << 10,
	/// Fewer rows are written at once, since the next window of a live recording may be far off.
	WORTH_A_WORKER = 1 << 10,
	MOST_WAITING_ROWS = 1 << 15,
	CELLS_IN_LINE = CACHE_LINE / sizeof(union table_cell),
	CELLS_AHEAD = 16 * CELLS_IN_LINE
};

static void format_row(const struct table_writer *writer, struct text *out, const struct table_shape *shape,
		       const union table_cell *cells)
{
	(writer->json ? json_table_row : text_table_row)(out, shape, cells);
}

static void write_out(struct table_writer *writer)
{
	if (!writer->error)
		writer->error = text_flush(&writer->out, writer->fd);
	writer->out.count = 0;
}

static void write_batch(struct table_writer *writer, struct table_batch *batch)
{
	size_t copied = 0;
	FOR_EACH(row, &batch->rows) {
		if (row->place > copied)
			text_bytes(&writer->out, batch->text.items + copied, row->place - copied);
		copied = row->place;
		// Another core wrote them.
		for (size_t i = CELLS_AHEAD; i < CELLS_AHEAD + 3 * CELLS_IN_LINE; i += CELLS_IN_LINE)
			__builtin_prefetch(batch->cells.items + MIN(row->first_cell + i, batch->cells.count));
		format_row(writer, &writer->out, row->shape, batch->cells.items + row->first_cell);
		if (writer->out.count >= WORTH_WRITING)
			write_out(writer);
	}
	if (batch->text.count > copied)
		text_bytes(&writer->out, batch->text.items + copied, batch->text.count - copied);
	writer->out.failed |= batch->text.failed;
	write_out(writer);
	batch->text.count = batch->rows.count = batch->cells.count = 0;
}

static void write_batches(struct table_writer *writer, bool all)
{
	pthread_mutex_lock(&writer->lock);
	write_batch(writer, &writer->earlier);
	if (all)
		write_batch(writer, &writer->filling);
	pthread_mutex_unlock(&writer->lock);
}

static void begin_table(struct table_writer *writer, const struct table_shape *shape)
{
	bool has_titles = false;
	for (writer->cells = 0; shape->columns[writer->cells].kind; writer->cells++)
		has_titles |= shape->columns[writer->cells].title != NULL;
	if (has_titles && !writer->json)
		text_table_titles(&writer->filling.text, shape);
	writer->shape = shape;
}

static void take_row(struct table_sink *sink, const struct table_shape *shape, const union table_cell *cells)
{
	struct table_writer *writer = (struct table_writer *)sink;
	struct table_batch *batch = &writer->filling;
	if (writer->json || !shape->only_in_json) {
		if (shape != writer->shape)
			begin_table(writer, shape);
		const struct waiting_row row = { shape, batch->text.count, batch->cells.count };
		if (!shape->can_wait)
			format_row(writer, &batch->text, shape, cells);
		else if (!VECTOR_APPEND(&batch->cells, cells, writer->cells) || !VECTOR_PUSH(&batch->rows, row))
			batch->text.failed = true;
	}
	if (batch->text.count >= WORTH_WRITING || batch->rows.count >= MOST_WAITING_ROWS)
		write_batches(writer, true);
}

static void write_earlier(struct table_sink *sink)
{
	write_batches((struct table_writer *)sink, false);
}

static struct stint_error *flush(struct table_sink *sink, bool may_wait)
{
	struct table_writer *writer = (struct table_writer *)sink;
	write_batches(writer, !may_wait || writer->filling.rows.count < WORTH_A_WORKER);
	struct table_batch empty = writer->earlier;
	writer->earlier = writer->filling;
	writer->filling = empty;
	return TAKE(writer->error);
}

void table_writer_init(struct table_writer *writer, int fd, bool json, bool colour)
{
	*writer = (struct table_writer){ { take_row, json ? NULL : &writer->filling.text, colour, .flush = flush,
					   write_earlier },
					 fd,
					 json,
					 .lock = PTHREAD_MUTEX_INITIALIZER };
}

static void batch_release(struct table_batch *batch)
{
	text_release(&batch->text);
	VECTOR_RELEASE(&batch->rows);
	VECTOR_RELEASE(&batch->cells);
}

void table_writer_release(struct table_writer *writer)
{
	batch_release(&writer->filling);
	batch_release(&writer->earlier);
	text_release(&writer->out);
	stint_error_free(TAKE(writer->error));
}
