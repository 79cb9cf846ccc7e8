// Running and waiting inside the calls that `stint calls` timed. A wait is cut to its part in those.
#include "stream/passes/calls_view.h"

struct stint_error *calls_view_start(struct viewer *viewer, const struct recording *recording)
{
	TRY(require_wall_time(recording));
	viewer->event = recording_wait_event(recording);
	*(uint32_t *)viewer->state = recording_wall_event(recording);
	return NULL;
}

/// The recorder wrote each wait by itself, at its end.
static struct stint_error *add_wait(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				    const struct sample *sample)
{
	const struct timed_calls *calls = &viewer->cutter.cuts.calls->calls;
	uint64_t start = sample->time - MIN(terms.period, sample->time);
	viewer->spans.count = viewer->spans_time = terms.period = 0;
	for (size_t i = call_spans_search(viewer->cutter.cuts.calls, sample->tid, start);
	     i < calls->count && calls->items[i].tid == sample->tid && calls->items[i].start < sample->time; i++) {
		const struct timed_call *call = &calls->items[i];
		uint64_t from = MAX(start, call->start), to = MIN(sample->time, call->start + call->nanoseconds);
		TRY_ALLOC(from == to || spans_add(&viewer->spans, (struct time_span){ from, to, to - from, 1 }, false));
		terms.period += to - from;
	}
	if (!terms.period)
		return NULL;
	if (sample->ip != PREEMPTED_FRAME)
		TRY_ALLOC(entry.record = viewer_mark(viewer, terms.format, entry.record, WAITING_FRAME));
	const struct summed_waits sum = { .weight = viewer->spans.count, terms.period, &viewer->spans, true };
	return viewer_add_sum(viewer, entry, terms, sample->time, &sum);
}

struct stint_error *calls_view_take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					   struct sample *sample)
{
	bool is_running = entry.event == *(uint32_t *)viewer->state;
	entry.event = viewer->event;
	if (terms.format->is_wait)
		return add_wait(viewer, entry, terms, sample);
	const struct timed_calls *calls = &viewer->cutter.cuts.calls->calls;
	size_t next = call_spans_search(viewer->cutter.cuts.calls, sample->tid, sample->time);
	bool is_inside = next < calls->count && calls->items[next].tid == sample->tid &&
			 calls->items[next].start <= sample->time;
	return is_running && is_inside ? viewer_add_running(viewer, entry, terms, sample) : NULL;
}

struct stint_error *calls_view_end_window(struct viewer *viewer, const struct recording *recording, bool is_last)
{
	if (is_last && viewer->view == &slow_view && !viewer->cutter.cuts.calls->calls.count)
		note(recording->notes, NOTE_INFO,
		     "no call is slow. --slower-than sets the bar, and --view calls shows all.");
	return NULL;
}

const struct view calls_view = VIEW_OF_CALLS;
