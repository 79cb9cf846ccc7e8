// The one chain of running and waiting that decided how long the command took. A first reading gathers the threads, the
// path is walked through those, and the second reading gives each record its portion.
#include "stream/passes/critical/path.h"
#include "stream/passes/view.h"

enum {
	/// Less of the path with unknown wakers is not worth a note.
	LEAST_UNKNOWN_PERCENT = 10
};

struct critical {
	uint32_t running_event;
	/// The samples and running times of this reading so far.
	size_t records;
	struct path_threads threads;
	struct portions portions;
	bool is_walked, has_others, has_wakers;
	uint64_t unknown_ns;
};

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	struct critical *critical = viewer->state;
	TRY(require_wall_time(recording));
	if (!recording_has_running_times(recording))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s does not say when each wait was, or who ended it",
					    recording->path),
				  "Record with `stint record --off-cpu`, or use `stint profile`.");
	viewer->event = recording_wait_event(recording);
	critical->running_event = recording_wall_event(recording);
	const struct perf_event_attr *attr = &recording->events.items[critical->running_event].attr;
	critical->portions.clock_period_ns = clock_period_ns(attr);
	critical->portions.samples_kernel = !attr->exclude_kernel;
	return NULL;
}

static void release(void *state)
{
	struct critical *critical = state;
	portions_release(&critical->portions);
	threads_release(&critical->threads);
}

static struct stint_error *number_record(struct critical *critical, uint32_t *out)
{
	TRY_ALLOC(critical->records < UINT32_MAX);
	*out = critical->records++;
	return NULL;
}

static struct stint_error *survey_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
					 struct sample *sample)
{
	struct critical *critical = viewer->state;
	uint32_t record;
	TRY(number_record(critical, &record));
	if (sample->tid <= 0 || sample->time >= FIRST_FALSE_TIME)
		return NULL;
	if (!terms.format->is_wait)
		return entry.event == critical->running_event ? threads_add_sample(&critical->threads, record, sample)
							      : NULL;
	struct sample_extras extras;
	// Spans have counts of their own, except in older files.
	bool is_counted = viewer->spans_time == sample->time && viewer->spans_tid == sample->tid &&
			  viewer->spans.count == 1 && viewer->spans.items->count;
	uint64_t count = !is_counted && sample_decode_extras(terms.format, sample, &extras) ? extras.weight : 1;
	TRY(viewer_find_spans(viewer, sample->time, sample->tid, terms.period, count > 1));
	const struct waker *waker = terms.cause && sample->ip != PREEMPTED_FRAME ? &terms.cause->waker : NULL;
	// Only the scheduler tells of these.
	critical->has_wakers |= waker && (waker->chain.count || waker->kind == WAKER_INTERRUPT);
	return threads_add_waits(&critical->threads, record, sample, count,
				 waker && waker->kind == WAKER_THREAD ? waker->tid : 0, &viewer->spans);
}

static struct stint_error *survey_running_time(struct viewer *viewer, struct entry entry,
					       const struct running_time *running)
{
	struct critical *critical = viewer->state;
	uint32_t record;
	TRY(number_record(critical, &record));
	if (running->tid <= 0 || running->time >= FIRST_FALSE_TIME)
		return NULL;
	TRY(viewer_find_spans(viewer, running->time, running->tid, running->nanoseconds, false));
	return threads_add_running_time(&critical->threads, record, running, &viewer->spans);
}

static struct stint_error *survey_task(struct viewer *viewer, struct entry entry)
{
	struct critical *critical = viewer->state;
	struct task_record task;
	if (!decode_task(entry.record, &task) || entry.time >= FIRST_FALSE_TIME)
		return NULL;
	if (record_type(entry.record) == PERF_RECORD_EXIT)
		threads_add_exit(&critical->threads, task.tid, entry.time);
	else if (entry.time && !(record_misc(entry.record) & MISC_FORK_FROM_PROC))
		TRY(threads_add_birth(&critical->threads, &task, entry.time));
	return NULL;
}

static const struct view surveyor = {
	.needs_waits = true,
	.state_size = sizeof(struct critical),
	.start = start,
	.take_sample = survey_sample,
	.take_running_time = survey_running_time,
	.take_task = survey_task,
	.release = release,
};

static struct stint_error *walk(struct critical *critical, int32_t anchor, const struct recording *recording)
{
	struct path_threads *threads = &critical->threads;
	size_t followed = 0;
	bool has_anchor = false, is_guessed;
	FOR_EACH(thread, threads) {
		followed += thread->is_followed;
		has_anchor |= thread->is_followed && thread->tid == anchor;
	}
	critical->has_others = followed > 1;
	if (anchor && !has_anchor)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s has no thread %d", recording->path, anchor),
				  "`stint report --view wall --sort pid` lists its threads.");
	if (anchor)
		return path_walk_anchored(threads, anchor, &critical->portions);
	uint32_t last = threads_last(threads, &is_guessed);
	if (!last)
		return NULL;
	const struct path_thread *chosen = thread_numbered(threads, last);
	if (is_guessed && critical->has_others)
		note(recording->notes, NOTE_INFO,
		     "threads were still at work when the recording ended: this is the critical path to thread %d, "
		     "which %s. --tid gives another's.",
		     chosen->tid, chosen->has_exited ? "exited last" : "ran most");
	return path_walk_whole(threads, last, &critical->portions);
}

/// Only now are the ranges of time and the anchor known.
static struct stint_error *start_window(struct viewer *viewer, const struct recording *recording)
{
	struct critical *critical = viewer->state;
	if (critical->is_walked)
		return NULL;
	critical->is_walked = true;
	threads_settle(&critical->threads);
	critical->portions.threads = &critical->threads;
	critical->portions.path = viewer->cutter.cuts.path;
	TRY(time_cutter_ranges(&viewer->cutter, &critical->portions.ranges));
	TRY(portions_begin(&critical->portions, critical->records));
	TRY(walk(critical, viewer->cutter.cuts.anchor, recording));
	TRY(portions_end(&critical->portions));
	threads_release(&critical->threads);
	critical->records = 0;
	return NULL;
}

/// Makes the viewer's spans those of a record's portions of one kind, and gives their sum.
static struct stint_error *gather(struct viewer *viewer, const struct portion *portion, bool is_unsampled,
				  uint64_t *nanoseconds)
{
	const struct critical *critical = viewer->state;
	viewer->spans.count = viewer->spans_time = *nanoseconds = 0;
	for (; portion; portion = portion_numbered(&critical->portions, portion->next)) {
		if (portion->is_unsampled != is_unsampled)
			continue;
		*nanoseconds += portion->nanoseconds;
		TRY_ALLOC(spans_add(
			&viewer->spans,
			(struct time_span){ portion->start, portion->end, portion->nanoseconds, portion->count },
			false));
	}
	return NULL;
}

static struct stint_error *add_unsampled(struct viewer *viewer, struct entry entry, const struct portion *first,
					 struct sample sample)
{
	TRY(gather(viewer, first, true, &sample.period));
	return sample.period ? viewer_add_unsampled_running(viewer, entry, sample) : NULL;
}

static bool has_unknown_waker(const struct wait_cause *cause)
{
	return !cause || (cause->waker.kind == WAKER_UNKNOWN && cause->object.kind != OBJECT_TIMER);
}

static struct stint_error *add_wait(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				    const struct sample *sample)
{
	struct critical *critical = viewer->state;
	if (sample->ip != PREEMPTED_FRAME && has_unknown_waker(terms.cause)) {
		critical->unknown_ns += terms.period;
		TRY_ALLOC(entry.record = viewer_mark(viewer, terms.format, entry.record, UNKNOWN_WAKER_FRAME));
	}
	if (sample->ip != PREEMPTED_FRAME)
		TRY_ALLOC(entry.record = viewer_mark(viewer, terms.format, entry.record, WAITING_FRAME));
	// The cause's lengths are also those of waits off the path.
	struct summed_waits sum = { .nanoseconds = terms.period, &viewer->spans, .has_true_spans = true };
	FOR_EACH(span, &viewer->spans)
		sum.weight += span->count;
	return viewer_add_sum(viewer, entry, terms, sample->time, &sum);
}

static bool drops_next(const struct viewer *viewer)
{
	const struct critical *critical = viewer->state;
	return !portions_first(&critical->portions, critical->records);
}

static struct stint_error *take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				       struct sample *sample)
{
	struct critical *critical = viewer->state;
	const struct portion *first = portions_first(&critical->portions, critical->records++);
	if (!first)
		return NULL;
	entry.event = viewer->event;
	TRY(gather(viewer, first, false, &terms.period));
	if (terms.period)
		TRY(terms.format->is_wait ? add_wait(viewer, entry, terms, sample)
					  : viewer_add_running(viewer, entry, terms, sample));
	return add_unsampled(viewer, entry, first, *sample);
}

static struct stint_error *take_running_time(struct viewer *viewer, struct entry entry,
					     const struct running_time *running)
{
	struct critical *critical = viewer->state;
	return add_unsampled(viewer, entry, portions_first(&critical->portions, critical->records++),
			     (struct sample){ .time = running->time, .pid = running->pid, .tid = running->tid });
}

static struct stint_error *end_window(struct viewer *viewer, const struct recording *recording, bool is_last)
{
	const struct critical *critical = viewer->state;
	double percent = 100.0 * (double)critical->unknown_ns / (double)MAX(critical->portions.total_ns, 1);
	if (is_last && critical->has_others && !critical->has_wakers && percent >= LEAST_UNKNOWN_PERCENT)
		note(recording->notes, NOTE_GAP,
		     "%.0f%% of the critical path stays in waits with an " UNKNOWN_WAKER_NAME
		     "; record as root to follow them",
		     percent);
	return NULL;
}

const struct view critical_view = {
	.event_name = CRITICAL_EVENT_NAME,
	.title = "Critical path",
	.needs_waits = true,
	.mixes_states = true,
	.has_anchor = true,
	.state_size = sizeof(struct critical),
	.surveyor = &surveyor,
	.drops_next = drops_next,
	.start = start,
	.start_window = start_window,
	.take_sample = take_sample,
	.take_running_time = take_running_time,
	.end_window = end_window,
	.release = release,
};
