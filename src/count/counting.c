#include "count/counting.h"

#include "base/clock.h"
#include "count/meter.h"
#include "count/stat_file.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

enum {
	/// How often to look at attached tasks, which end without a signal.
	LOOK_EVERY_MS = 20,
	/// How long a command that was asked to end is waited for.
	GRACE_MS = 1000,
};

/// What lasts over all runs.
struct counting {
	struct event_list *events;
	const struct count_options *options;
	const struct count_sink *sink;
	struct measurement measurement;
	struct writer *writer;
	int wait_status;

	/// Of the latest run.
	struct meter meter;
	uint64_t interval_at;
	unsigned intervals;
	/// --interval-count has been reached.
	bool complete;
};

static void forget_run(struct counting *counting)
{
	meter_release(&counting->meter);
	measurement_end_run(&counting->measurement);
}

static void counting_release(struct counting *counting)
{
	meter_release(&counting->meter);
	measurement_release(&counting->measurement);
	writer_drop(&counting->writer);
}

static bool writes_to_pipe(const struct counting *counting)
{
	return counting->writer && writer_is_pipe(counting->writer);
}

static struct stint_error *run_hook(struct counting *counting, const char *flag, const char *script)
{
	if (!script)
		return NULL;
	char *const shell[] = { "/bin/sh", "-c", (char *)script, NULL };
	OWNED(workload) hook = NULL;
	TRY(workload_hold(shell, &(struct environment){ 0 }, &counting->measurement.host->heritage,
			  writes_to_pipe(counting), &hook));
	TRY(workload_start(hook));
	workload_finish(hook, 0);
	if (hook->wait_status)
		return error_new(STINT_ERROR_SYSTEM, "the command of %s failed: %s", flag, script);
	return NULL;
}

/// Sleeps until DEADLINE, a request, a control command or a ring that needs draining.
static struct stint_error *wait_until(struct counting *counting, uint64_t deadline)
{
	struct measurement *measurement = &counting->measurement;
	struct switch_watch *switches = counting->meter.switches;
	struct pollfd watched[] = {
		{ .fd = measurement->host->wake_fd, .events = POLLIN },
		{ .fd = measurement->control ? measurement->control->fd : -1, .events = POLLIN },
		{ .fd = switches ? switch_watch_fd(switches) : -1, .events = POLLIN },
	};
	uint64_t now = monotonic_ns(), left = deadline > now ? deadline - now : 0;
	struct timespec timeout = { (time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND) };
	if (ppoll(watched, COUNT_OF(watched), deadline == NEVER ? NULL : &timeout, NULL) < 0 && errno != EINTR)
		return error_system(errno, "cannot wait");
	if (watched[0].revents)
		measurement_take_requests(measurement);
	return watched[2].revents ? switch_watch_drain(switches) : NULL;
}

/// Ends the delay, if there is one. Intervals and the timeout count from here.
static struct stint_error *start_counting(struct counting *counting, bool enable)
{
	const struct count_options *options = counting->options;
	TRY(meter_start(&counting->meter, enable));
	if (enable && (options->schedule.delayed || counting->meter.counters->saw_births))
		measurement_note_enabling(&counting->measurement);
	counting->measurement.changes = options->schedule.changes.count;
	counting->measurement.end_at = after_ms(counting->meter.start_ns, options->schedule.end_ms);
	counting->interval_at = after_ms(counting->meter.start_ns, options->interval_ms);
	return NULL;
}

/// Passes on what was just read.
static struct stint_error *end_interval(struct counting *counting)
{
	if (counting->writer)
		TRY(stat_file_add_round(counting->writer, &counting->meter.tally, false));
	TRY(counting->sink->take_interval(counting->sink->context, &counting->meter.tally));
	tally_end_interval(&counting->meter.tally);
	return NULL;
}

/// NAME is empty for every event.
static struct stint_error *switch_events(struct counting *counting, const char *name, bool on)
{
	if (measurement_next_change(&counting->measurement) != NEVER)
		TRY(start_counting(counting, false));
	if (on)
		measurement_note_enabling(&counting->measurement);
	if (!*name) {
		TRY(meter_switch(&counting->meter, NULL, on));
		measurement_announce(&counting->measurement, on ? "Events enabled" : "Events disabled");
		return NULL;
	}
	bool found = false;
	FOR_EACH(counter, counting->meter.counters) {
		if (!strcmp(counter->event->name, name)) {
			TRY(meter_switch(&counting->meter, counter, on));
			found = true;
		}
	}
	if (!found)
		note(counting->options->notes, NOTE_WARNING, "no event is called %s", name);
	return NULL;
}

static struct stint_error *obey(void *context, const struct control_command *command)
{
	struct counting *counting = context;
	if (command->verb == CONTROL_UNKNOWN)
		note(counting->options->notes, NOTE_WARNING, "there is no control command '%s'", command->argument);
	if (command->verb == CONTROL_ENABLE || command->verb == CONTROL_DISABLE)
		return switch_events(counting, command->argument, command->verb == CONTROL_ENABLE);
	if (command->verb == CONTROL_EVLIST)
		FOR_EACH(event, counting->events)
			measurement_announce(&counting->measurement, event->name);
	return NULL;
}

static struct stint_error *keep_time(struct counting *counting)
{
	const struct count_options *options = counting->options;
	uint64_t now = monotonic_ns();
	if (now >= measurement_next_change(&counting->measurement)) {
		TRY(start_counting(counting, true));
		measurement_announce(&counting->measurement, "Events enabled");
	}
	if (now < counting->interval_at)
		return NULL;
	counting->complete = ++counting->intervals == options->interval_count;
	TRY(meter_read(&counting->meter, counting->measurement.workload, counting->complete));
	// Keep to the grid, and skip the points that were slept through.
	uint64_t step = options->interval_ms * NS_PER_MS;
	counting->interval_at += ((now - counting->interval_at) / step + 1) * step;
	return end_interval(counting);
}

static bool is_over(struct counting *counting)
{
	return counting->complete || measurement_is_over(&counting->measurement) ||
	       (!counting->measurement.workload && target_has_ended(counting->measurement.target));
}

static struct stint_error *watch(struct counting *counting)
{
	struct measurement *measurement = &counting->measurement;
	bool must_look = target_is_attached(measurement->target);
	do {
		uint64_t deadline = MIN(counting->interval_at, measurement->end_at);
		deadline = MIN(deadline, measurement_next_change(measurement));
		TRY(measurement_catch_up(measurement, counting->meter.counters, &deadline));
		TRY(wait_until(counting, MIN(deadline, after_ms(monotonic_ns(), must_look ? LOOK_EVERY_MS : 0))));
		if (must_look)
			TRY(meter_note_times(&counting->meter));
		for (bool obeyed = true; obeyed;)
			TRY(measurement_obey(measurement, obey, counting, &obeyed));
		if (!is_over(counting))
			TRY(keep_time(counting));
	} while (!is_over(counting));
	return NULL;
}

static void end_workload(struct counting *counting)
{
	struct measurement *measurement = &counting->measurement;
	const struct workload *workload = measurement->workload;
	// --interval-count ends the counting, and not the command.
	if (counting->complete && !measurement->stopped)
		measurement_await_workload(measurement, measurement->end_at, true);
	// The command may be tidying up.
	if (measurement->stop_request == REQUEST_INTERRUPT)
		measurement_await_workload(measurement, after_ms(monotonic_ns(), GRACE_MS), false);
	bool cut_short = measurement_terminate_workload(measurement);
	if (cut_short)
		measurement_await_workload(measurement, after_ms(monotonic_ns(), GRACE_MS), false);
	counting->wait_status = cut_short && measurement->stopped ? 0 : workload->wait_status;
	if (WIFSIGNALED(workload->wait_status) && !cut_short && !measurement->stop_request) {
		SCOPED(text) line = { 0 };
		text_format(&line, "%s: %s", workload->program, strsignal(WTERMSIG(workload->wait_status)));
		measurement_announce(measurement, text_string(&line));
	}
}

/// Aloud only for the events that the user named.
static void explain_unsupported(const struct counting *counting)
{
	const struct counters *counters = counting->meter.counters;
	for (size_t index = 0; index < counters->count; index++) {
		const struct stint_error *failure = meter_failure(&counting->meter, index);
		bool loud = index < counting->options->typed_events && counting->options->for_people;
		if (failure)
			note(counting->options->notes, loud ? NOTE_INFO : NOTE_DETAIL, "%s. %s",
			     stint_error_message(failure), stint_error_cure(failure) ?: "");
	}
}

/// A run in which nothing would be counted is not worth starting.
static struct stint_error *check_support(const struct meter *meter)
{
	for (size_t index = 0; index < meter->counters->count; index++)
		if (!meter_failure(meter, index))
			return NULL;
	if (!meter->counters->count)
		return NULL;
	const struct stint_error *first = meter_failure(meter, 0);
	return error_cure(error_new(STINT_ERROR_UNSUPPORTED,
				    "No supported events found. The %s event is not supported: %s",
				    meter->counters->items->event->name, stint_error_message(first)),
			  "%s", stint_error_cure(first) ?: "`stint list` shows what this machine has.");
}

static struct stint_error *open_run(struct counting *counting)
{
	const struct count_options *options = counting->options;
	struct measurement *measurement = &counting->measurement;
	bool first = !counting->meter.counters;
	forget_run(counting);
	TRY(measurement_hold(measurement, options->command, writes_to_pipe(counting)));
	TRY(measurement_choose_target(measurement, &options->target, first ? options->notes : NULL));
	struct meter_options metering = {
		.delayed = options->schedule.delayed,
		.no_inherit = options->no_inherit,
		.only_user = options->only_user,
		.only_kernel = options->only_kernel,
		.aggregation = options->sheet.aggregation,
		.cache_level = options->sheet.cache_level,
		.visits_cpus = options->visits_cpus,
		.show_opens = options->show_opens,
		.notes = options->notes,
	};
	TRY(meter_open(&counting->meter, counting->events, measurement->target, &metering));
	TRY(check_support(&counting->meter));
	if (first)
		explain_unsupported(counting);
	if (first && measurement->target->kind == TARGET_COMMAND && counting->events->count)
		workload_mind_privilege(measurement->workload, options->notes);
	struct stat_config config = { options->sheet.aggregation, options->interval_ms, options->sheet.unscaled };
	return counting->writer
		       ? stat_file_begin(counting->writer, &counting->meter.tally, &config, options->command_line)
		       : NULL;
}

static struct stint_error *start_run(struct counting *counting)
{
	const struct schedule *schedule = &counting->options->schedule;
	counting->intervals = 0;
	counting->complete = false;
	if (schedule->delayed)
		measurement_announce(&counting->measurement, "Events disabled");
	measurement_start_clock(&counting->measurement);
	counting->interval_at = counting->measurement.end_at = NEVER;
	if (!schedule->changes.count)
		TRY(start_counting(counting, !schedule->delayed));
	if (counting->measurement.workload)
		TRY(workload_start(counting->measurement.workload));
	// Earlier results make way only for a run that has started.
	if (counting->writer)
		TRY(writer_publish(counting->writer));
	return counting->sink->begin(counting->sink->context);
}

static struct stint_error *run_once(struct counting *counting)
{
	const struct count_options *options = counting->options;
	if (options->sync)
		sync();
	TRY(run_hook(counting, "--pre", options->before));
	TRY(open_run(counting));
	TRY(start_run(counting));
	TRY(watch(counting));
	if (!counting->complete) {
		TRY(meter_read(&counting->meter, counting->measurement.workload, true));
		if (options->interval_ms)
			TRY(end_interval(counting));
		else if (counting->writer)
			TRY(stat_file_add_round(counting->writer, &counting->meter.tally, true));
	}
	if (counting->measurement.target->kind == TARGET_CPUS)
		target_mind_new_cpus(counting->measurement.target, counting->options->notes);
	if (counting->measurement.workload)
		end_workload(counting);
	return NULL;
}

/// Of an event that was on while its target ran, and never got a counter.
static void explain_unscheduled(const struct counting *counting, const struct sheet *sheet)
{
	FOR_EACH(row, sheet) {
		const struct tallied_event *event = row_event(sheet, row);
		// On a hybrid CPU the task may have kept to the other kind of core, and a cgroup's tasks may have
		// slept.
		if (!counting->options->for_people || row->running_ns.mean > 0 || row->enabled_ns.mean <= 0 ||
		    event->cgroup || event->event.cpus || !event->supported)
			continue;
		if (event->is_unknown)
			note(counting->options->notes, NOTE_INFO,
			     "%s is not counted: tasks switched faster than this user can follow. Root can count it.",
			     event->event.name);
		else
			note(counting->options->notes, NOTE_INFO, "%s never got a counter. " CURE_FOR_NO_COUNTER,
			     event->event.name);
		return;
	}
}

/// Runs as often as asked, and shows the averages. A failing --post ends it, but the counts so far are shown.
static struct stint_error *run_series(struct counting *counting)
{
	const struct count_options *options = counting->options;
	SCOPED(sheet) sheet = { .options = options->sheet };
	AUTO_VECTOR VECTOR(uint64_t) runs_ns = { 0 };
	OWNED(stint_error) hook_failure = NULL;
	do {
		TRY(run_once(counting));
		// A run that was cut short would spoil the mean of whole ones.
		if (!counting->measurement.stopped || !runs_ns.count) {
			TRY(sheet_add(&sheet, &counting->meter.tally, SPAN_WHOLE));
			TRY_ALLOC(VECTOR_PUSH(&runs_ns, counting->meter.tally.elapsed_ns));
		}
		hook_failure = run_hook(counting, "--post", options->after);
	} while (runs_ns.count < options->runs && !counting->measurement.stopped && !hook_failure);

	enum target_kind target = counting->measurement.target->kind;
	const struct workload *workload = counting->measurement.workload;
	bool has_usage = target == TARGET_COMMAND && workload->ended;
	const struct count_totals totals = { &sheet, target, has_usage ? &workload->usage : NULL, runs_ns.items };
	if (counting->writer)
		TRY(writer_finish(counting->writer));
	TRY(counting->sink->take_totals(counting->sink->context, &totals));
	explain_unscheduled(counting, &sheet);
	return TAKE(hook_failure);
}

struct stint_error *count_events(struct event_list *events, const struct count_options *options,
				 const struct measurement_host *host, const struct count_sink *sink, int *wait_status)
{
	SCOPED(counting) counting = { events, options, sink, { host, &options->schedule } };
	TRY(measurement_open_control(&counting.measurement, options->control));
	if (options->path)
		TRY(writer_open_as((struct output_request){ options->path, .live = true, .notes = options->notes,
							    .asked_to_stop = host->asked_to_stop },
				   &counting.writer));
	do
		TRY(run_series(&counting));
	while (!options->runs && !counting.measurement.stopped);
	*wait_status = counting.wait_status;
	return NULL;
}
