#include "record/staging.h"

#include <sys/eventfd.h>

struct staging *staging_new(struct ring *ring, const struct backlog *backlog, int call_fd)
{
	struct staging *staging = malloc(sizeof(*staging));
	if (staging)
		*staging = (struct staging){ PTHREAD_MUTEX_INITIALIZER, ring, backlog, .call_fd = call_fd };
	return staging;
}

void staging_free(struct staging *staging)
{
	if (!staging)
		return;
	text_release(&staging->parcel.records);
	text_release(&staging->spare);
	free(staging);
}

static struct stint_error *fill(struct staging *staging)
{
	struct ring *ring = staging->ring;
	struct text *records = &staging->parcel.records;
	for (const uint8_t *record;
	     records->count < ring->size && !records->failed && (record = ring_peek(ring, &staging->spare));
	     ring_skip(ring, record))
		TRY(backlog_pack(staging->backlog, record, &staging->parcel));
	if (!staging->is_calling && records->count >= ring->size / 2)
		staging->is_calling = !eventfd_write(staging->call_fd, 1);
	return records->failed || staging->spare.failed ? error_no_memory() : NULL;
}

struct stint_error *staging_fill(struct staging *staging)
{
	pthread_mutex_lock(&staging->lock);
	struct stint_error *error = fill(staging);
	pthread_mutex_unlock(&staging->lock);
	return error;
}

void staging_end_call(struct staging *staging)
{
	if (staging->is_calling)
		eventfd_read(staging->call_fd, &(eventfd_t){ 0 });
	staging->is_calling = false;
}
