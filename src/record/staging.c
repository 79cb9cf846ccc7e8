#include "record/staging.h"

struct staging *staging_new(struct ring *ring, const struct backlog *backlog)
{
	struct staging *staging = malloc(sizeof(*staging));
	if (staging)
		*staging = (struct staging){ PTHREAD_MUTEX_INITIALIZER, ring, backlog };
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
	return records->failed || staging->spare.failed ? error_no_memory() : NULL;
}

struct stint_error *staging_fill(struct staging *staging)
{
	pthread_mutex_lock(&staging->lock);
	struct stint_error *error = fill(staging);
	pthread_mutex_unlock(&staging->lock);
	return error;
}
