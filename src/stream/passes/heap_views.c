#include "stream/passes/heap_views.h"

#include "base/bisect.h"

struct stint_error *heap_view_start(struct viewer *viewer, const struct recording *recording, unsigned parts)
{
	((struct heap_viewing *)viewer->state)->parts = parts;
	viewer->event = recording_heap_event(recording);
	if (viewer->event != NO_EVENT)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no samples of the heap", recording->path),
			  "Record with --heap.");
}

static struct stint_error *add(struct viewer *viewer, struct entry entry, struct sample_terms terms, uint64_t bytes,
			       enum heap_part part)
{
	struct heap_viewing *viewing = viewer->state;
	terms.period = bytes;
	terms.heap_part = part;
	viewing->shown += (double)bytes;
	viewing->variance += (double)bytes * terms.heap_grain;
	return viewer_add(viewer, entry, terms);
}

struct stint_error *heap_view_take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					  struct sample *sample)
{
	struct heap_viewing *viewing = viewer->state;
	struct sample_extras extras;
	if (entry.event != viewer->event || !sample_decode_extras(terms.format, sample, &extras))
		return NULL;
	viewing->has_samples = true;
	terms.heap_grain = extras.weight == terms.period ? 0 : MIN(terms.period, UINT32_MAX);
	if (viewing->parts & BIT(HEAP_ALLOCATED))
		TRY(add(viewer, entry, terms, terms.period, HEAP_ALLOCATED));
	// What was allocated before the span and is held in it must pass the filter.
	terms.time = MIN(MAX(sample->time, viewing->span.first), viewing->span.last);
	const struct held_part *found = viewing->found.items;
	for (size_t i = BISECT(viewing->found.count, at, found[at].block < sample->time);
	     i < viewing->found.count && found[i].block == sample->time; i++)
		TRY(add(viewer, entry, terms, found[i].bytes, found[i].part));
	return NULL;
}

struct stint_error *heap_view_end_window(struct viewer *viewer, const struct recording *recording, bool is_last)
{
	const struct heap_viewing *viewing = viewer->state;
	if (viewing->has_samples)
		viewer->heap_grain = 1 + (viewing->shown ? (uint64_t)(viewing->variance / viewing->shown) : 0);
	return NULL;
}

void heap_view_release(void *state)
{
	struct heap_viewing *viewing = state;
	SET_RELEASE(&viewing->held);
	VECTOR_RELEASE(&viewing->lost_since_peak);
	VECTOR_RELEASE(&viewing->found);
}

static struct stint_error *start_all_parts(struct viewer *viewer, const struct recording *recording)
{
	return heap_view_start(viewer, recording, BIT(HEAP_PARTS) - 1);
}

const struct view heap_parts_view = {
	HEAP_VIEW(HEAP_EVENT_NAME),
	.start = start_all_parts,
	.surveyor = HEAP_SURVEYOR(start_all_parts),
};
