#include "base/clock.h"
#include "binary/find/cache.h"
#include "binary/find/cache_limit.h"
#include "event/describe.h"
#include "kernel/fallbacks.h"
#include "record/run.h"
#include "record/runtime_variables.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

enum {
	/// A shorter run does not spend as long again on copying the kernel's symbols.
	LEAST_MS_TO_KEEP_KERNEL = 250
};

void record_summary_release(struct record_summary *summary)
{
	if (summary->mapped)
		mapped_files_free(summary->mapped);
	text_release(&summary->path);
	writer_drop(&summary->finished);
	VECTOR_RELEASE(&summary->totals);
}

static void run_release(struct run *run)
{
	crew_drop(&run->crew);
	writer_drop(&run->drain.writer);
	drain_release(&run->drain);
	instruments_release(&run->instruments);
	if (run->mapped != run->summary->mapped)
		mapped_files_drop(&run->mapped);
	event_layouts_release(&run->layouts);
	rings_release(&run->rings);
	triggers_release(&run->triggers);
	count_fence_release(&run->fence);
	counters_drop(&run->counters);
	measurement_release(&run->measurement);
	FOR_EACH(name, &run->earlier_files)
		free(*name);
	VECTOR_RELEASE(&run->earlier_files);
	VECTOR_RELEASE(&run->listed);
	SET_RELEASE(&run->processes);
	SET_RELEASE(&run->guests);
	text_release(&run->tracing_data);
	arena_release(&run->arena);
}

static struct stint_error *conflict(const char *one, const char *other)
{
	return error_cure(error_new(STINT_ERROR_USAGE, "%s does not work with %s", one, other),
			  "Leave out one of them.");
}

static bool can_be_renamed(const struct destination *destination)
{
	return !destination->special && !destination->by_descriptor;
}

static struct stint_error *check_output(const struct run *run)
{
	const struct record_options *options = run->options;
	bool switching = switches_files(&options->switching);
	if (options->threads && (switching || run->overwrites || options->sampling.per_thread))
		return conflict("--threads", switching	       ? "--switch-output"
					     : run->overwrites ? "--overwrite"
							       : "--per-thread");
	if (run->instruments.count && run->overwrites)
		return conflict(run->instruments.items->instrument->flag, "--overwrite");
	if (run->plan.unwinds && run->overwrites)
		return error_cure(conflict("--call-graph auto", "--overwrite"),
				  "Use --call-graph dwarf, whose stacks are unwound when the file is read.");
	if ((switching || options->timestamp_in_name) && !can_be_renamed(writer_destination(run->drain.writer)))
		return conflict(switching ? "--switch-output" : "--timestamp-filename", "output to a pipe or a device");
	if (options->least_drained_bytes > 1 && (run->instruments.count || run->plan.unwinds))
		return conflict("--mmap-flush",
				run->plan.unwinds ? "--call-graph auto" : run->instruments.items->instrument->flag);
	if (options->most_files && !switching)
		return error_new(STINT_ERROR_USAGE, "--switch-max-files needs --switch-output");
	return NULL;
}

static void tell_limits(const struct run *run)
{
	const struct notes *notes = run->options->notes;
	if (run->counters->kernel_hidden)
		note(notes, NOTE_INFO,
		     "recording user space only: perf_event_paranoid is %ld, which hides time in the kernel from this "
		     "user. Root sees it, as does anyone after `sysctl kernel.perf_event_paranoid=1`.",
		     kernel_setting("perf_event_paranoid", 2));
	if (run->measurement.target->kind == TARGET_COMMAND)
		workload_mind_privilege(run->measurement.workload, notes);
	FOR_EACH(event, run->events)
		if (!event->can_sample && !event->sample_read)
			note(notes, NOTE_INFO, "%s cannot sample, so it is only counted", event->name);
	if (run->options->schedule.delayed && !run->options->schedule.changes.count && !run->measurement.control &&
	    !run->host->lend_counters)
		note(notes, NOTE_WARNING, "without --control, nothing will enable the events after -D -1");
}

static struct stint_error *open_events(struct run *run)
{
	const struct record_options *options = run->options;
	TRY(measurement_choose_target(&run->measurement, &options->target, options->notes));
	struct target *target = run->measurement.target;
	if (options->sampling.per_thread && target->kind == TARGET_CPUS)
		note(options->notes, NOTE_WARNING, "each CPU has a ring: -a, -C and -G override --per-thread");
	size_t places = MAX(target->threads.count, 1) * (options->sampling.per_thread ? 1 : target->cpus.count);
	if (!run->events->count && event_list_is_hybrid(run->events) && !cycles_can_be_sampled())
		TRY(event_list_parse(run->events, "cpu-clock"));
	TRY(plan_events(run->events, options, &run->instruments, target->kind, places, &run->plan));
	FOR_EACH(event, run->events)
		run->overwrites |= event->attr.write_backward;
	TRY(check_output(run));
	TRY(instruments_open(&run->instruments,
			     (struct instrument_setting){ options, target, run->events, .tracker = run->plan.tracker,
							  &run->counters, &run->layouts }));
	const struct counters_options opening = {
		.on_each_cpu = !options->sampling.per_thread,
		.clock_for_cycles = true,
		.everywhere = run->plan.steady ? run->plan.tracker : NULL,
		.show_opens = options->show_opens,
		.notes = options->notes,
	};
	// Taken before an old kernel can make us give up build ids in mappings, which we then fill in ourselves.
	TRY(mapped_files_new(&run->plan.tracker->attr, options->cache, run->asked_runtimes, &run->mapped));
	if (options->live)
		run->summary->mapped = run->mapped;
	TRY(counters_open(run->events, target, &opening, &run->counters));
	if (options->sampling.thread_counts)
		TRY(count_fence_open(&run->fence, target));
	return rings_map(run->counters, options->ring_bytes, options->notes, &run->rings);
}

static struct stint_error *set_up_drains(struct run *run)
{
	const struct record_options *options = run->options;
	struct drain *drain = &run->drain;
	drain->layouts = &run->layouts;
	drain->mapped = run->mapped;
	drain->least_bytes = options->least_drained_bytes;
	bool has_backlog = run->plan.unwinds || run->instruments.count;
	if (options->threads && !has_backlog)
		return crew_new(options->threads, &run->rings, drain, options->compression_level, &run->crew);
	if (switches_files(&options->switching) && run->measurement.target->kind != TARGET_CPUS)
		drain->processes = &run->processes;
	FOR_EACH(ring, &run->rings)
		TRY_ALLOC(VECTOR_PUSH(&drain->rings, (struct drained_ring){ ring, { .fd = -1 } }));
	unsigned workers = backlog_workers(run->measurement.target->cpus.count, options->threads);
	if (has_backlog)
		TRY(backlog_new(&run->layouts, run->mapped, options->sampling.user_registers, workers,
				&drain->backlog));
	drain->instruments = run->instruments.count ? &run->instruments : NULL;
	TRY(instruments_connect(&run->instruments, drain->backlog));
	FOR_EACH(ring, &run->instruments.rings)
		TRY_ALLOC(VECTOR_PUSH(&drain->rings, (struct drained_ring){ *ring, { .fd = -1 } }));
	TRY(options->threads ? crew_new(options->threads, &run->rings, drain, 0, &run->crew) : NULL);
	return options->compression_level ? compressor_new(options->compression_level, &drain->compressor) : NULL;
}

static struct stint_error *set_up(struct run *run)
{
	const struct record_options *options = run->options;
	TRY(measurement_open_control(&run->measurement, options->control));
	TRY(output_open(run));
	if (options->environment_notes && options->command && *options->command)
		TRY(runtime_variables_set(options->command, &run->measurement.environment, &run->asked_runtimes));
	if (options->command && *options->command)
		TRY(instruments_prepare_command(&run->instruments, options, &run->measurement.environment));
	TRY(measurement_hold(&run->measurement, options->command, !strcmp(options->path, "-")));
	const struct sched_param priority = { (int)options->realtime_priority };
	if (options->realtime_priority && sched_setscheduler(0, SCHED_FIFO, &priority))
		return error_cure(error_system(errno, "cannot take real-time priority %u", options->realtime_priority),
				  "It must be from 1 to 99, and needs CAP_SYS_NICE.");
	TRY(open_events(run));
	if (options->switch_events)
		TRY(error_within(
			triggers_open(&run->triggers, options->switch_events, run->measurement.target, options->notes),
			"--switch-output-event"));
	TRY(output_prepare(run));
	TRY(set_up_drains(run));
	return output_begin(run);
}

/// Nothing that existed before is replaced until the workload runs.
static struct stint_error *start(struct run *run)
{
	struct event *tracker = run->plan.tracker;
	TRY(instruments_attach(&run->instruments));
	if (run->measurement.target->kind != TARGET_COMMAND || !tracker->attr.enable_on_exec)
		TRY(counter_switch(&run->counters->items[tracker - run->events->items], true));
	TRY(output_existing(run));
	if (run->crew)
		TRY(crew_start(run->crew));
	tell_limits(run);
	if (run->options->schedule.delayed)
		measurement_announce(&run->measurement, "Events disabled");
	else
		TRY(counters_start(run->counters));
	TRY(instruments_start(&run->instruments, !run->options->schedule.delayed));
	if (run->measurement.workload)
		TRY(workload_start(run->measurement.workload));
	if (run->counters->saw_births)
		measurement_note_enabling(&run->measurement);
	return writer_publish(run->drain.writer);
}

/// NAME is an event's, or empty for all but a steady tracker.
static struct stint_error *switch_events(struct run *run, const char *name, bool on)
{
	bool found = false;
	FOR_EACH(counter, run->counters) {
		const struct event *event = counter->event;
		if (*name ? !strcmp(event->name, name)
			  : event->group_size && !(run->plan.steady && event == run->plan.tracker)) {
			TRY(counter_switch(counter, on));
			found = true;
		}
	}
	if (on)
		measurement_note_enabling(&run->measurement);
	TRY(instruments_enable(&run->instruments, run->events, name, on));
	SCOPED(text) line = { 0 };
	text_format(&line, "Event%s%s %s", *name ? " " : "s", name, on ? "enabled" : "disabled");
	if (found || !*name)
		measurement_announce(&run->measurement, text_string(&line));
	else
		note(run->options->notes, NOTE_WARNING, "--control: there is no event '%s'", name);
	return NULL;
}

static void announce_events(const struct run *run, const char *flag)
{
	FOR_EACH(listed, &run->listed) {
		const struct perf_event_attr *attr = listed->attr;
		SCOPED(text) line = { 0 };
		text_put(&line, listed->name);
		if (!strcmp(flag, "-v")) {
			text_put(&line, ": ");
			event_attr_describe(attr, sizeof(*attr), NULL, ATTR_ON_ONE_LINE, &line);
		} else if (!strcmp(flag, "-F")) {
			text_format(&line, ": sample_%s=%" PRIu64, attr->freq ? "freq" : "period",
				    (uint64_t)attr->sample_period);
		} else if (!strcmp(flag, "-g") && listed->group_size > 1) {
			line.count = 0;
			for (size_t i = 0, size = listed->group_size; i < size; listed += ++i < size)
				text_format(&line, "%c%s", i ? ',' : '{', listed->name);
			text_char(&line, '}');
		}
		measurement_announce(&run->measurement, text_string(&line));
	}
}

/// The rings are drained first, so that the instruments have seen the last records.
static struct stint_error *flush_instruments(struct run *run)
{
	if (!run->instruments.count)
		return NULL;
	TRY(output_round(run, false));
	return instruments_end_file(&run->instruments);
}

static struct stint_error *switch_file(struct run *run)
{
	TRY(flush_instruments(run));
	TRY(output_round(run, true));
	TRY(output_close(run));
	run->file_started_at = monotonic_ns();
	TRY(output_open(run));
	TRY(output_begin(run));
	TRY(output_existing(run));
	return writer_publish(run->drain.writer);
}

static struct stint_error *dump(struct run *run)
{
	if (run->options->switching.on_request)
		return switch_file(run);
	TRY(output_round(run, true));
	if (run->overwrites)
		measurement_announce(&run->measurement, "[ stint record: Dumped the rings ]");
	return NULL;
}

static struct stint_error *obey(void *context, const struct control_command *command)
{
	struct run *run = context;
	if (command->verb == CONTROL_UNKNOWN)
		note(run->options->notes, NOTE_WARNING, "--control: there is no command '%s'", command->argument);
	if (command->verb == CONTROL_ENABLE || command->verb == CONTROL_DISABLE)
		return switch_events(run, command->argument, command->verb == CONTROL_ENABLE);
	if (command->verb == CONTROL_EVLIST)
		announce_events(run, command->argument);
	return command->verb == CONTROL_SNAPSHOT ? dump(run) : NULL;
}

static struct stint_error *take_requests(struct run *run)
{
	for (enum host_request request; (request = measurement_next_request(&run->measurement));)
		if (request == REQUEST_DUMP)
			TRY(dump(run));
	if (triggers_take(&run->triggers))
		TRY(dump(run));
	// One command a pass, so that a flood of them cannot keep us from the rings.
	return measurement_obey(&run->measurement, obey, run, &(bool){ false });
}

static struct stint_error *mind_limits(struct run *run)
{
	const struct record_options *options = run->options;
	if (output_is_full(run)) {
		note(options->notes, NOTE_INFO, "stopping%s: the size limit of --max-size is reached",
		     run->measurement.workload ? ", and ending the command" : "");
		run->measurement.stopped = true;
		return NULL;
	}
	// Only what came from the rings counts, or a header above the size would begin file after file.
	const struct file_switching *switching = &options->switching;
	bool full = switching->bytes && run->drain.tally.bytes_after_compression >= switching->bytes;
	bool due = switching->seconds && (monotonic_ns() - run->file_started_at) / NS_PER_SECOND >= switching->seconds;
	return full || due ? switch_file(run) : NULL;
}

static bool is_over(struct run *run)
{
	return measurement_is_over(&run->measurement) || (run->crew && crew_has_failed(run->crew)) ||
	       (target_is_attached(run->measurement.target) && rings_have_hung_up(&run->rings));
}

static struct stint_error *loop(struct run *run)
{
	struct measurement *measurement = &run->measurement;
	while (!measurement->stopped) {
		for (bool on; measurement_take_change(measurement, &on);)
			TRY(switch_events(run, "", on));
		uint64_t deadline = MIN(measurement_next_change(measurement), measurement->end_at);
		// Counters that are lent are switched by another thread.
		TRY(run->host->lend_counters ? NULL : measurement_catch_up(measurement, run->counters, &deadline));
		const int others[] = { measurement->host->wake_fd, measurement->control ? measurement->control->fd : -1,
				       triggers_fd(&run->triggers) };
		int most_ms = run->drain.backlog ? backlog_round_ms(run->drain.backlog) : DRAIN_INTERVAL_MS;
		TRY(drain_wait(&run->drain, others, COUNT_OF(others), timeout_until(deadline, most_ms)));
		TRY(take_requests(run));
		if (is_over(run))
			break;
		TRY(output_round(run, false));
		TRY(mind_limits(run));
	}
	measurement->stopped |= monotonic_ns() >= measurement->end_at;
	return NULL;
}

static struct stint_error *complete(struct run *run)
{
	TRY(flush_instruments(run));
	TRY(counters_switch(run->counters, false));
	if (run->crew)
		TRY(crew_stop(run->crew, &run->drain));
	TRY(output_round(run, true));
	if (run->drain.backlog)
		run->summary->stacks = backlog_conclude(run->drain.backlog, run->options->notes);
	TRY(output_totals(run));
	if (!run->options->sampling.per_thread || run->measurement.target->kind == TARGET_CPUS)
		target_mind_new_cpus(run->measurement.target, run->options->notes);
	instruments_conclude(&run->instruments, run->summary->lost + run->drain.tally.lost);
	return output_close(run);
}

/// Keeps what a failure has left of the file.
static struct stint_error *salvage(struct run *run, struct stint_error *error)
{
	if (!run->drain.writer || writer_is_pipe(run->drain.writer))
		return error;
	stint_error_free(writer_seal(run->drain.writer));
	if (stint_error_cure(error))
		return error;
	return error_cure(error, "What was recorded until then can be read from %s%s.",
			  writer_destination(run->drain.writer)->request.path,
			  run->summary->files ? " and the files named after it" : "");
}

struct stint_error *record(struct event_list *events, const struct record_options *options,
			   const struct recorder_host *host, struct record_summary *summary)
{
	struct record_options implied = *options;
	SCOPED(run) run = { events, &implied, host, summary, { &host->common, &implied.schedule } };
	TRY(instruments_plan(&run.instruments, &implied));
	TRY(set_up(&run));
	TRY(start(&run));
	measurement_start_clock(&run.measurement);
	run.file_started_at = run.measurement.started_at;
	if (host->hold)
		cache_hold_make_firm(options->cache, host->hold);
	if (host->lend_counters)
		host->lend_counters(host->common.context, run.counters);
	struct stint_error *error = loop(&run);
	if (host->lend_counters)
		host->lend_counters(host->common.context, NULL);
	struct workload *workload = run.measurement.workload;
	if (workload && workload_has_ended(workload))
		summary->wait_status = workload->wait_status;
	run.was_stopped = workload && (run.measurement.stopped || WIFSIGNALED(summary->wait_status));
	if (error || (error = complete(&run)))
		return salvage(&run, error);
	bool with_kernel = options->all_build_ids ||
			   monotonic_ns() >= after_ms(run.measurement.started_at, LEAST_MS_TO_KEEP_KERNEL);
	if (options->cache) {
		cache_close_what_is_private(options->cache);
		mapped_files_fill_cache(run.mapped, options->cache, with_kernel, options->notes);
	}
	// One that ignores SIGTERM is left behind at the host's next request to stop.
	if (measurement_terminate_workload(&run.measurement))
		measurement_await_workload(&run.measurement, NEVER, true);
	mapped_files_keep_generated_names(run.mapped, options->cache, options->notes);
	runtime_variables_tell(mapped_files_asked_runtimes(run.mapped), options->environment_notes);
	return NULL;
}
