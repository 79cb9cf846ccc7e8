#include "profile/compare/thread_spans.h"

#include "base/bisect.h"
#include "perfdata/waits.h"
#include "stream/walk.h"

struct stint_error *thread_spans_read(struct stream *stream, const struct filter *filter, struct thread_spans *spans)
{
	stream_time_cuts(stream)->slot_ns = 1;
	SCOPED(walk) walk = { 0 };
	walk_begin(&walk, stream, &(struct walk_options){ .filter = filter, .keeps_hidden = true });
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&walk, &seen));
		if (!seen)
			return NULL;
		const struct sample *sample = &seen->sample;
		if (sample->time >= FIRST_FALSE_TIME) {
			thread_spans_release(spans);
			*spans = (struct thread_spans){ 0 };
			return NULL;
		}
		struct thread_span *span = SET_ADD(spans, sample->tid);
		TRY_ALLOC(span);
		uint64_t start = sample->time - MIN(sample->period, sample->time);
		span->start = span->end ? MIN(span->start, start) : start;
		span->end = MAX(span->end, sample->time);
	}
}

void thread_spans_release(struct thread_spans *spans)
{
	SET_RELEASE(spans);
}

/// The start or the end of a layer. It stands for the time until the next.
struct edge {
	uint64_t time;
	/// Its own index while that time is bare, and afterwards that of a later edge.
	size_t next_bare;
};

static int compare_edges(const void *a, const void *b)
{
	return COMPARE(((const struct edge *)a)->time, ((const struct edge *)b)->time);
}

static size_t first_bare(struct edge *edges, size_t at)
{
	while (edges[at].next_bare != at)
		at = edges[at].next_bare = edges[edges[at].next_bare].next_bare;
	return at;
}

bool layers_stack(struct layer *layers, size_t count)
{
	AUTO_FREE struct edge *edges = calloc(2 * count + 1, sizeof(*edges));
	if (!edges)
		return false;
	for (size_t i = 0; i < count; i++) {
		edges[2 * i].time = layers[i].start;
		edges[2 * i + 1].time = layers[i].end;
	}
	qsort(edges, 2 * count, sizeof(*edges), compare_edges);
	for (size_t i = 0; i < 2 * count; i++)
		edges[i].next_bare = i;
	for (struct layer *layer = layers; layer < layers + count; layer++) {
		layer->bare = 0;
		size_t at = BISECT(2 * count, i, edges[i].time < layer->start);
		while (edges[at = first_bare(edges, at)].time < layer->end) {
			layer->bare += edges[at + 1].time - edges[at].time;
			edges[at].next_bare = at + 1;
		}
	}
	return true;
}
