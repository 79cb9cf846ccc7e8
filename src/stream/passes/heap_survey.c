// The first reading of a view of the heap. Its memory follows the blocks that are held.
#include "perfdata/reader.h"
#include "stream/passes/heap_views.h"

/// Only the heap's sizes tell how long it was watched. The times of the first and the last sample leave out a quiet
/// end, and neither a pipe nor a killed recorder stores them.
static struct stint_error *lay_out_steps(struct heap_viewing *viewing, const char *path)
{
	static const struct notes silence;
	OWNED(reader) reader = NULL;
	TRY(reader_open(&(struct reader_options){ path, &silence }, &reader));
	for (struct record record;;) {
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			break;
		reader_release_before(reader, record.block);
	}
	const struct heap_facts *facts = &reader_recording(reader)->heap;
	if (!facts->sizes.count)
		return NULL;
	viewing->step_start = MAX(facts->sizes.items->time, viewing->span.first);
	uint64_t last = MIN(VECTOR_LAST(&facts->sizes)->time, viewing->span.last);
	viewing->step_ns = last > viewing->step_start ? (last - viewing->step_start) / HEAP_STEPS : 0;
	return NULL;
}

struct stint_error *heap_survey_start_window(struct viewer *viewer, const struct recording *recording)
{
	struct heap_viewing *viewing = viewer->state;
	const struct ranges *ranges = viewer->cutter.cuts.ranges;
	if (ranges && ranges->count > 1)
		return error_cure(error_new(STINT_ERROR_USAGE, "--time: what is held is of one moment"),
				  "Give one moment, or one span.");
	viewing->span = ranges && ranges->count ? *ranges->items : (struct range){ 0, UINT64_MAX };
	if (!(viewing->parts & BIT(HEAP_FIRST_STEP)) || viewing->has_steps)
		return NULL;
	viewing->has_steps = true;
	return lay_out_steps(viewing, recording->path);
}

static bool find(struct heap_viewing *viewing, struct held_block block, enum heap_part part)
{
	return !(viewing->parts & BIT(part)) ||
	       VECTOR_PUSH(&viewing->found, (struct held_part){ block.key, block.bytes, part });
}

static bool find_all_held(struct heap_viewing *viewing, enum heap_part part)
{
	for (size_t i = 0; viewing->parts & BIT(part) && i < viewing->held.count; i++)
		if (!find(viewing, viewing->held.items[i], part))
			return false;
	return true;
}

static void make_peak(struct heap_viewing *viewing, uint64_t time)
{
	viewing->peak = viewing->total;
	viewing->peak_time = time;
	viewing->lost_since_peak.count = 0;
}

/// Takes the moments that come before TIME. The last step ends where `leaked` is taken.
static bool advance(struct heap_viewing *viewing, uint64_t time)
{
	if (!viewing->is_in_span && time > viewing->span.first) {
		viewing->is_in_span = true;
		make_peak(viewing, viewing->span.first);
	}
	while (viewing->step_ns && viewing->steps_taken < HEAP_STEPS - 1 &&
	       time > viewing->step_start + (viewing->steps_taken + 1) * viewing->step_ns)
		if (!find_all_held(viewing, HEAP_FIRST_STEP + viewing->steps_taken++))
			return false;
	viewing->is_past_span |= time > viewing->span.last;
	return true;
}

struct stint_error *heap_survey_take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					    struct sample *sample)
{
	struct heap_viewing *viewing = viewer->state;
	if (entry.event != viewer->event)
		return NULL;
	TRY_ALLOC(advance(viewing, sample->time));
	if (viewing->is_past_span)
		return NULL;
	struct held_block *block = SET_ADD(&viewing->held, sample->time);
	TRY_ALLOC(block);
	block->bytes += terms.period;
	viewing->total += terms.period;
	if (viewing->total > viewing->peak)
		make_peak(viewing, sample->time);
	return NULL;
}

static bool runs_to_the_end(const struct heap_viewing *viewing)
{
	return viewing->span.last >= FIRST_FALSE_TIME - 1;
}

struct stint_error *heap_survey_take_release(struct viewer *viewer, const struct heap_release *release)
{
	struct heap_viewing *viewing = viewer->state;
	TRY_ALLOC(advance(viewing, release->time));
	struct held_block *block = viewing->is_past_span ? NULL : SET_FIND(&viewing->held, release->block);
	if (!block)
		return NULL;
	const struct held_block lost = { block->key, MIN(release->bytes, block->bytes) };
	if (release->is_by_end && runs_to_the_end(viewing) && viewing->is_in_span)
		TRY_ALLOC(find(viewing, lost, HEAP_LEAKED));
	if (viewing->parts & BIT(HEAP_PEAK) && viewing->is_in_span && block->key <= viewing->peak_time)
		TRY_ALLOC(VECTOR_PUSH(&viewing->lost_since_peak, lost));
	viewing->total -= lost.bytes;
	if (!(block->bytes -= lost.bytes))
		SET_REMOVE(&viewing->held, block);
	return NULL;
}

static int compare_found(const void *a, const void *b, void *unused)
{
	const struct held_part *first = a, *second = b;
	return COMPARE(first->block, second->block) ?: COMPARE(first->part, second->part);
}

/// A mapping that was released in pieces is one sample all the same.
static void join_pieces(struct heap_viewing *viewing)
{
	VECTOR_SORT(&viewing->found, compare_found, NULL);
	size_t kept = 0;
	FOR_EACH(piece, &viewing->found) {
		if (kept && !compare_found(piece, &viewing->found.items[kept - 1], NULL))
			viewing->found.items[kept - 1].bytes += piece->bytes;
		else
			viewing->found.items[kept++] = *piece;
	}
	viewing->found.count = kept;
}

struct stint_error *heap_survey_end_window(struct viewer *viewer, const struct recording *recording, bool is_last)
{
	struct heap_viewing *viewing = viewer->state;
	if (!is_last)
		return NULL;
	TRY_ALLOC(advance(viewing, UINT64_MAX) && find_all_held(viewing, HEAP_LEAKED));
	FOR_EACH(block, &viewing->held)
		TRY_ALLOC(block->key > viewing->peak_time || find(viewing, *block, HEAP_PEAK));
	FOR_EACH(block, &viewing->lost_since_peak)
		TRY_ALLOC(find(viewing, *block, HEAP_PEAK));
	SET_RELEASE(&viewing->held);
	VECTOR_RELEASE(&viewing->lost_since_peak);
	join_pieces(viewing);
	return NULL;
}
