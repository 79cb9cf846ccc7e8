// Running and waiting as one event, in nanoseconds. Running time that no sample accounts for becomes samples at
// UNSAMPLED_RUNNING_FRAME.
#include "event/event.h"
#include "stream/passes/running_shares.h"
#include "stream/passes/view.h"

struct wall {
	uint32_t running_event;
	struct running_shares shares;
};

static struct stint_error *refuse_as_time(const struct recording *recording)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "the samples of %s in %s cannot be turned into time",
				    recording->events.items[recording_cpu_event(recording)].name, recording->path),
			  "Use --view cpu and --view wait, or record with -e cpu-clock.");
}

static struct stint_error *start(struct viewer *viewer, const struct recording *recording)
{
	struct wall *wall = viewer->state;
	TRY(require_cpu_event(recording));
	if (!recording_has_wall_time(recording))
		return refuse_as_time(recording);
	viewer->event = recording_wait_event(recording);
	wall->running_event = recording_wall_event(recording);
	const struct perf_event_attr *attr = &recording->events.items[wall->running_event].attr;
	if (attr_is_clock(attr))
		wall->shares.clock_period_ns = attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period;
	return NULL;
}

static void start_window(struct viewer *viewer)
{
	struct wall *wall = viewer->state;
	running_shares_begin_window(&wall->shares);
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
	struct sample_extras extras;
	if (!has_chains(&terms.format->attr) && sample_decode_extras(terms.format, sample, &extras)) {
		terms.format = &viewer->running_format;
		TRY_ALLOC(entry.record = viewer_make_record(viewer, sample, extras.cgroup));
	}
	TRY(viewer_add(viewer, entry, terms));
	return running_shares_add_sample(&wall->shares, &viewer->done, sample);
}

static struct stint_error *take_running_time(struct viewer *viewer, struct entry entry,
					     const struct running_time *running)
{
	struct wall *wall = viewer->state;
	struct unsampled_running rest;
	TRY(viewer_find_spans(viewer, running->time, running->tid, MAX(running->nanoseconds, 1), true));
	TRY(running_shares_add_time(&wall->shares, &viewer->done, running, &viewer->spans, &rest));
	if (!rest.nanoseconds)
		return NULL;
	struct sample sample = {
		UNSAMPLED_RUNNING_FRAME, running->time, rest.nanoseconds, running->pid, running->tid, rest.cpu,
		PERF_RECORD_MISC_USER,
	};
	entry.event = viewer->event;
	TRY_ALLOC(entry.record = viewer_make_record(viewer, &sample, 0));
	return viewer_add_pieces(viewer, entry, (struct sample_terms){ sample.period, &viewer->running_format },
				 sample.time);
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
