// Sampling a region: the recorder, on a thread that it does not measure.
//
// The caller switches the events itself, so a region begins and ends at the call, not when the recorder next wakes.
#include "api/caller.h"
#include "base/workers.h"
#include "record/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>

struct stint_sampler {
	struct note_relay relay;
	struct own_target own;
	struct event_list events;
	char *path;
	unsigned frequency;
	pthread_t thread;
	/// Written to when the recorder is to stop.
	int stop_fd;

	/// Guards the rest.
	pthread_mutex_t lock;
	pthread_cond_t has_changed;
	/// The recorder's, while it runs.
	struct counters *counters;
	bool has_ended;
	struct stint_error *failure;
};

static void stint_sampler_free(struct stint_sampler *sampler)
{
	auto_close(&sampler->stop_fd);
	event_list_release(&sampler->events);
	stint_error_free(sampler->failure);
	free(sampler->path);
	free(sampler);
}
DEFINE_OWNED(stint_sampler)

static enum host_request next_request(void *context)
{
	const struct stint_sampler *sampler = context;
	return eventfd_read(sampler->stop_fd, &(eventfd_t){ 0 }) ? REQUEST_NONE : REQUEST_STOP;
}

static void announce(void *context, const char *line)
{
}

static void lend_counters(void *context, struct counters *counters)
{
	struct stint_sampler *sampler = context;
	pthread_mutex_lock(&sampler->lock);
	sampler->counters = counters;
	pthread_cond_signal(&sampler->has_changed);
	pthread_mutex_unlock(&sampler->lock);
}

static void *run_recorder(void *context)
{
	struct stint_sampler *sampler = context;
	const struct notes *notes = &sampler->relay.notes;
	struct record_options options = {
		.sampling = { .frequency = sampler->frequency,
			      .call_graph = { CALL_GRAPH_AUTO },
			      .inherit = PREFER_YES },
		.target = sampler->own.options,
		.schedule = { .delayed = true },
		.path = sampler->path,
		.notes = notes,
	};
	// The thread that unwinds is started by this one, and so inherits no events either.
	options.target.spared_thread = gettid();
	const struct recorder_host host = { { sampler->stop_fd, next_request, announce, sampler },
					    .lend_counters = lend_counters };
	SCOPED(record_summary) summary = { 0 };
	struct stint_error *failure = record(&sampler->events, &options, &host, &summary);
	stack_ends_note(&summary.stacks, notes);
	if (summary.lost)
		note(notes, NOTE_WARNING, "the kernel dropped %" PRIu64 " sample%s. Lower the frequency.", summary.lost,
		     plural(summary.lost));
	pthread_mutex_lock(&sampler->lock);
	sampler->failure = failure;
	sampler->has_ended = true;
	pthread_cond_signal(&sampler->has_changed);
	pthread_mutex_unlock(&sampler->lock);
	return NULL;
}

/// Takes the lock at a time when the recorder either runs or has ended.
static void lock_when_settled(struct stint_sampler *sampler)
{
	pthread_mutex_lock(&sampler->lock);
	while (!sampler->counters && !sampler->has_ended)
		pthread_cond_wait(&sampler->has_changed, &sampler->lock);
}

struct stint_error *stint_sampler_open(const char *path, const struct stint_sampler_options *given,
				       struct stint_sampler **out)
{
	*out = NULL;
	TRY(require_given(path, "the path"));
	struct stint_sampler_options options;
	TRY(TAKE_SIZED(given, &options));
	OWNED(stint_sampler) sampler = malloc(sizeof(*sampler));
	TRY_ALLOC(sampler);
	*sampler = (struct stint_sampler){ .events = { .notes = &sampler->relay.notes },
					   .frequency = options.frequency,
					   .stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
					   .lock = PTHREAD_MUTEX_INITIALIZER,
					   .has_changed = PTHREAD_COND_INITIALIZER };
	if (sampler->stop_fd < 0)
		return error_system(errno, "cannot make a descriptor to stop the sampler with");
	note_relay_init(&sampler->relay, options.on_note, options.note_context);
	TRY(own_target_init(&sampler->own, options.flags));
	TRY_ALLOC(sampler->path = strdup(path));
	if (options.events)
		TRY(event_list_parse(&sampler->events, options.events));
	int number = thread_start(&sampler->thread, run_recorder, sampler);
	if (number)
		return error_system(number, "cannot start the sampler's thread");
	lock_when_settled(sampler);
	bool has_failed = sampler->failure;
	pthread_mutex_unlock(&sampler->lock);
	if (has_failed)
		return stint_sampler_close(TAKE(sampler));
	*out = TAKE(sampler);
	return NULL;
}

static struct stint_error *switch_locked(struct stint_sampler *sampler, bool on)
{
	// The failure itself is kept for the close.
	if (sampler->failure)
		return error_copy(sampler->failure);
	// Every thread that was measured has ended.
	if (!sampler->counters)
		return NULL;
	// A thread that was being made as the dummy was enabled may have missed that.
	TRY(on && sampler->counters->saw_births ? counters_enable_again(sampler->counters) : NULL);
	// The dummy stays on, to see what is mapped between the regions.
	FOR_EACH(counter, sampler->counters)
		if (counter->event->group_size && !event_is_dummy(counter->event))
			TRY(counter_switch(counter, on));
	return NULL;
}

static struct stint_error *switch_sampler(struct stint_sampler *sampler, bool on)
{
	lock_when_settled(sampler);
	struct stint_error *error = switch_locked(sampler, on);
	pthread_mutex_unlock(&sampler->lock);
	return error;
}

struct stint_error *stint_sampler_start(struct stint_sampler *sampler)
{
	return switch_sampler(sampler, true);
}

struct stint_error *stint_sampler_stop(struct stint_sampler *sampler)
{
	return switch_sampler(sampler, false);
}

struct stint_error *stint_sampler_close(struct stint_sampler *closing)
{
	OWNED(stint_sampler) sampler = closing;
	if (!sampler)
		return NULL;
	// If this fails, so does the recorder.
	stint_error_free(stint_sampler_stop(sampler));
	eventfd_write(sampler->stop_fd, 1);
	pthread_join(sampler->thread, NULL);
	return TAKE(sampler->failure);
}
