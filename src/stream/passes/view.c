#include "stream/passes/view.h"

#include "stream/passes/pass.h"

#include <inttypes.h>

enum {
	WORD = sizeof(uint64_t),
	/// A marker and a frame.
	MARK_WORDS = 2
};

/// Of the samples that are made here.
static struct recorded_event made_format(bool is_wait)
{
	struct recorded_event format = { .is_wait = is_wait, .has_given_chains = true };
	format.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
				  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP;
	format.layout = sample_layout_of(&format.attr);
	return format;
}

const uint8_t *viewer_make_record(struct viewer *viewer, const struct sample *sample, uint64_t cgroup)
{
	bool in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL;
	const uint64_t alone[] = { in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER, sample->ip };
	struct words chain = sample->chain;
	if (chain.count < MARK_WORDS)
		chain = (struct words){ (const uint8_t *)alone, COUNT_OF(alone) };
	struct {
		struct perf_event_header header;
		uint64_t ip;
		int32_t pid, tid;
		uint64_t time;
		int32_t cpu, unused;
		uint64_t depth;
	} head = { .ip = sample->ip, sample->pid, sample->tid, sample->time, sample->cpu };
	size_t fixed = sizeof(head) + sizeof(cgroup);
	head.depth = MIN(chain.count, (MOST_RECORD_BYTES - fixed) / WORD);
	head.header = (struct perf_event_header){ PERF_RECORD_SAMPLE, sample->mode, fixed + head.depth * WORD };
	uint8_t *record = arena_alloc(&viewer->done.records, head.header.size);
	if (record)
		store_u64(mempcpy(mempcpy(record, &head, sizeof(head)), chain.bytes, head.depth * WORD), cgroup);
	return record;
}

const uint8_t *record_with_inner_frames(struct arena *arena, const struct recorded_event *format, const uint8_t *record,
					struct words inner)
{
	size_t size = record_size(record), added = inner.count * WORD;
	struct sample sample;
	if (!sample_decode(format, record, &sample) || !sample.chain.count || has_stack_copies(&format->attr) ||
	    size + added > MOST_RECORD_BYTES)
		return record;
	uint8_t *copy = arena_alloc(arena, size + added);
	if (!copy)
		return NULL;
	size_t head = sample.chain.bytes - record;
	memcpy(mempcpy(mempcpy(copy, record, head), inner.bytes, added), sample.chain.bytes, size - head);
	store_u64(copy + head - WORD, sample.chain.count + inner.count);
	store_u16(copy + offsetof(struct perf_event_header, size), size + added);
	return copy;
}

const uint8_t *viewer_mark(struct viewer *viewer, const struct recorded_event *format, const uint8_t *record,
			   uint64_t mark)
{
	const uint64_t inner[MARK_WORDS] = { PERF_CONTEXT_USER, mark };
	return record_with_inner_frames(&viewer->done.records, format, record,
					(struct words){ (const uint8_t *)inner, MARK_WORDS });
}

struct stint_error *viewer_find_spans(struct viewer *viewer, uint64_t time, int32_t tid, uint64_t nanoseconds,
				      bool is_sum)
{
	if (viewer->spans_time != time || viewer->spans_tid != tid)
		viewer->spans.count = 0;
	viewer->spans_time = 0;
	uint64_t length = MIN(MAX(nanoseconds, is_sum ? WAIT_TICK_NS : 0), time);
	TRY_ALLOC(viewer->spans.count ||
		  spans_add(&viewer->spans, (struct time_span){ time - length, time, length }, false));
	return NULL;
}

static struct stint_error *take_spans(struct viewer *viewer, struct spans_record record)
{
	if (viewer->spans_time != record.time || viewer->spans_tid != record.tid)
		viewer->spans.count = 0;
	viewer->spans_time = record.time;
	viewer->spans_tid = record.tid;
	return spans_add_recorded(&viewer->spans, record) ? NULL : error_no_memory();
}

static struct stint_error *take_cause(struct viewer *viewer, const struct wait_cause *cause)
{
	viewer->told |= (cause->waker.kind ? NEEDS_WAKERS : 0) | (cause->object.kind ? NEEDS_OBJECTS : 0);
	TRY_ALLOC(viewer->cause = arena_copy(&viewer->done.records, cause, sizeof(*cause)));
	return NULL;
}

struct stint_error *viewer_add_pieces(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				      uint64_t time)
{
	if (!cuts_anything(&viewer->cutter.cuts) || time >= FIRST_FALSE_TIME || !viewer->spans.count)
		return completed_add(&viewer->done, entry, terms);
	TRY(time_cutter_cut(&viewer->cutter, &viewer->spans, terms.period));
	FOR_EACH(piece, &viewer->cutter.pieces)
		TRY(completed_add(&viewer->done, entry,
				  (struct sample_terms){ piece->nanoseconds, terms.format, piece->time, terms.cause,
							 .since = piece->since }));
	return NULL;
}

struct stint_error *viewer_add_running(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				       struct sample *sample)
{
	struct sample_extras extras;
	if (!has_chains(&terms.format->attr) && sample_decode_extras(terms.format, sample, &extras)) {
		terms.format = &viewer->running_format;
		TRY_ALLOC(entry.record = viewer_make_record(viewer, sample, extras.cgroup));
	}
	return viewer_add(viewer, entry, terms);
}

struct stint_error *viewer_add_unsampled_running(struct viewer *viewer, struct entry entry, struct sample like)
{
	struct sample sample = {
		UNSAMPLED_RUNNING_FRAME, like.time, like.period, like.pid, like.tid, like.cpu, PERF_RECORD_MISC_USER,
	};
	entry.event = viewer->event;
	TRY_ALLOC(entry.record = viewer_make_record(viewer, &sample, 0));
	return viewer_add_pieces(viewer, entry, (struct sample_terms){ sample.period, &viewer->running_format },
				 sample.time);
}

struct stint_error *viewer_add_sum(struct viewer *viewer, struct entry entry, struct sample_terms terms, uint64_t time,
				   const struct summed_waits *sum)
{
	size_t first = viewer->done.terms.count;
	TRY(viewer_add_pieces(viewer, entry, terms, time));
	// perf does not say how many waits are in its sums.
	if (!viewer->counts_lengths || time >= FIRST_FALSE_TIME)
		return NULL;
	return length_counter_count(&viewer->lengths, sum, &viewer->cutter, &viewer->done, first);
}

struct stint_error *viewer_add_wait(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				    struct sample *sample)
{
	struct sample_extras extras;
	uint64_t weight =
		!has_raw_waits(terms.format) && sample_decode_extras(terms.format, sample, &extras) ? extras.weight : 0;
	if (has_raw_waits(terms.format)) {
		uint64_t cgroup;
		if (!decode_raw_wait(sample, &cgroup)) {
			viewer->damaged++;
			return NULL;
		}
		terms = (struct sample_terms){ sample->period, &viewer->waiting_format };
		TRY_ALLOC(entry.record = viewer_make_record(viewer, sample, cgroup));
	}
	if (viewer->view->mixes_states && sample->ip != PREEMPTED_FRAME)
		TRY_ALLOC(entry.record = viewer_mark(viewer, terms.format, entry.record, WAITING_FRAME));
	const struct summed_waits sum = { terms.cause, weight, terms.period, &viewer->spans,
					  viewer->spans_time == sample->time && viewer->spans_tid == sample->tid };
	TRY(viewer_find_spans(viewer, sample->time, sample->tid, terms.period, weight > 1));
	return viewer_add_sum(viewer, entry, terms, sample->time, &sum);
}

static struct stint_error *keep_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				       struct sample *sample)
{
	return terms.format->is_wait ? viewer_add_wait(viewer, entry, terms, sample) : viewer_add(viewer, entry, terms);
}

/// Each event by itself.
static const struct view no_view = { .take_sample = keep_sample };

static void release_view(struct viewer *viewer)
{
	if (viewer->state && viewer->view->release)
		viewer->view->release(viewer->state);
	free(TAKE(viewer->state));
}

static struct stint_error *describe(void *state, const struct pass_setting *setting)
{
	struct viewer *viewer = state;
	struct recording *recording = setting->recording;
	const struct view *view = setting->view ?: &no_view;
	if (view != viewer->view) {
		release_view(viewer);
		viewer->view = view;
		TRY_ALLOC(!view->state_size || (viewer->state = calloc(1, view->state_size)));
	}
	viewer->running_format = made_format(false);
	viewer->waiting_format = made_format(true);
	viewer->has_waits = recording_wait_event(recording) != NO_EVENT;
	if (!setting->view)
		return NULL;
	if (view->needs_waits)
		TRY(require_waits(recording));
	TRY(view->start(viewer, recording));
	FOR_EACH(event, &recording->events)
		event->group_size = 1;
	struct recorded_event *shown = &recording->events.items[viewer->event];
	shown->name = view->event_name ?: shown->name;
	return NULL;
}

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	const struct viewer *viewer = state;
	// Waits that perf summed come at the very end, long after their threads have exited.
	if (viewer->has_waits)
		return PASS_RUNS | PASS_NEEDS_TIME_ORDER | PASS_NEEDS_EXITED_THREADS;
	return setting->view ? PASS_RUNS | PASS_NEEDS_TIME_ORDER : 0;
}

static void take_over(void *state, void *surveyed)
{
	struct viewer *viewer = state, *surveyor = surveyed;
	release_view(viewer);
	viewer->state = TAKE(surveyor->state);
}

/// The indexer lets only four of stint's own records through.
static struct stint_error *take_account(struct viewer *viewer, struct entry entry)
{
	struct cursor body = record_body(entry.record);
	struct running_time running;
	struct spans_record spans;
	struct wait_cause cause;
	struct heap_release release;
	switch (cursor_u64(&body)) {
	case HEAP_RELEASE_MAGIC:
		return decode_heap_release(entry.record, &release) ? viewer->view->take_release(viewer, &release)
								   : NULL;
	case RUNNING_TIME_MAGIC:
		return decode_running_time(entry.record, &running)
			       ? viewer->view->take_running_time(viewer, entry, &running)
			       : NULL;
	case WAIT_SPANS_MAGIC:
		return decode_spans(entry.record, &spans) ? take_spans(viewer, spans) : NULL;
	default:
		if (!viewer->untold && viewer->view->drops_next && viewer->view->drops_next(viewer))
			return NULL;
		return decode_wait_cause(entry.record, &cause) ? take_cause(viewer, &cause) : NULL;
	}
}

static struct stint_error *take(struct viewer *viewer, const struct recording *recording, struct entry entry,
				const struct sample_terms *given)
{
	if (record_type(entry.record) == RECORD_EVENT_TYPE)
		return take_account(viewer, entry);
	if (viewer->view->take_task &&
	    (record_type(entry.record) == PERF_RECORD_FORK || record_type(entry.record) == PERF_RECORD_EXIT))
		return viewer->view->take_task(viewer, entry);
	struct sample_terms terms = given ? *given : (struct sample_terms){ 0, &recording->events.items[entry.event] };
	struct sample sample;
	if (record_type(entry.record) != PERF_RECORD_SAMPLE || !sample_decode(terms.format, entry.record, &sample))
		return viewer_add(viewer, entry, terms);
	terms.period = sample.period = given ? given->period : sample.period;
	if (viewer->cause && terms.format->is_wait && viewer->cause->time == sample.time &&
	    viewer->cause->tid == sample.tid)
		terms.cause = TAKE(viewer->cause);
	return viewer->view->take_sample(viewer, entry, terms, &sample);
}

static struct stint_error *run(void *state, const struct pass_setting *setting, struct window *window)
{
	struct viewer *viewer = state;
	const struct view *view = viewer->view;
	viewer->cutter.cuts = setting->cuts;
	completed_clear(&viewer->done);
	viewer->cause = NULL;
	viewer->untold = setting->wait_needs & (NEEDS_WAKERS | NEEDS_OBJECTS) & ~viewer->told;
	viewer->counts_lengths = setting->wait_needs & NEEDS_LENGTHS;
	if (view->start_window)
		TRY(view->start_window(viewer, window->recording));
	for (size_t i = 0; i < window->entries.count; i++)
		TRY(take(viewer, window->recording, window->entries.items[i],
			 window->terms ? &window->terms[i] : NULL));
	if (view->end_window)
		TRY(view->end_window(viewer, window->recording, setting->at_end));
	completed_hand_over(&viewer->done, &window->entries, &window->terms);
	if (setting->at_end && view->needs_heap)
		setting->recording->heap.grain = viewer->heap_grain;
	if (setting->at_end)
		note_untold_causes(window->recording, setting->wait_needs & ~viewer->told);
	if (setting->at_end && viewer->damaged)
		note(window->recording->notes, NOTE_DAMAGE, "left out %" PRIu64 " wait%s too short for perf's fields",
		     viewer->damaged, plural(viewer->damaged));
	return NULL;
}

static void release(void *state)
{
	struct viewer *viewer = state;
	release_view(viewer);
	time_cutter_release(&viewer->cutter);
	VECTOR_RELEASE(&viewer->spans);
	length_counter_release(&viewer->lengths);
	completed_release(&viewer->done);
}

const struct pass view_pass = { sizeof(struct viewer), describe, needs, take_over, run, release };
