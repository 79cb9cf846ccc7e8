// Running and waiting as one event, in nanoseconds. Running time that no sample accounts for becomes samples at
// UNSAMPLED_RUNNING_FRAME.
#include "stream/passes/running_shares.h"
#include "stream/passes/view.h"

struct wall {
	uint32_t running_event;
	struct running_shares shares;
};

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	struct wall *wall = viewer->state;
	TRY(require_wall_time(recording));
	viewer->event = recording_wait_event(recording);
	wall->running_event = recording_wall_event(recording);
	wall->shares.clock_period_ns = clock_period_ns(&recording->events.items[wall->running_event].attr);
	return NULL;
}

static struct stint_error *start_window(struct viewer *viewer, const struct recording *recording)
{
	struct wall *wall = viewer->state;
	running_shares_begin_window(&wall->shares);
	return NULL;
}

static struct stint_error *take_sample(struct viewer *viewer, struct entry entry, struct sample_terms terms,
				       struct sample *sample)
{
	struct wall *wall = viewer->state;
	bool is_running = entry.event == wall->running_event;
	entry.event = viewer->event;
	if (terms.format->is_wait)
		return viewer_add_wait(viewer, entry, terms, sample);
	// The idle task is no thread of anyone's.
	if (!is_running || !sample->tid)
		return NULL;
	TRY(viewer_add_running(viewer, entry, terms, sample));
	return running_shares_add_sample(&wall->shares, &viewer->done, sample);
}

static struct stint_error *take_running_time(struct viewer *viewer, struct entry entry,
					     const struct running_time *running)
{
	struct wall *wall = viewer->state;
	struct unsampled_running rest;
	TRY(viewer_find_spans(viewer, running->time, running->tid, MAX(running->nanoseconds, 1), true));
	TRY(running_shares_add_time(&wall->shares, &viewer->done, running, &viewer->spans, &rest));
	const struct sample like = { 0, running->time, rest.nanoseconds, running->pid, running->tid, rest.cpu };
	return rest.nanoseconds ? viewer_add_unsampled_running(viewer, entry, like) : NULL;
}

static struct stint_error *end_window(struct viewer *viewer, const struct recording *recording, bool is_last)
{
	const struct wall *wall = viewer->state;
	return running_shares_lack_time(&wall->shares) ? refuse_as_time(recording) : NULL;
}

static void release(void *state)
{
	struct wall *wall = state;
	running_shares_release(&wall->shares);
}

const struct view wall_view = {
	.event_name = WALL_EVENT_NAME,
	.needs_waits = true,
	.mixes_states = true,
	.state_size = sizeof(struct wall),
	.start = start,
	.start_window = start_window,
	.take_sample = take_sample,
	.take_running_time = take_running_time,
	.end_window = end_window,
	.release = release,
};
