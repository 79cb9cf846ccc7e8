// Counting live: each run, from holding the command to showing its counts.
#include "base/clock.h"
#include "cli/commands/stat.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "count/meter.h"
#include "kernel/control.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

#define NEVER UINT64_MAX

enum {
	/// How often to look at attached tasks, which end without a signal.
	LOOK_EVERY_MS = 20,
	/// How long a command that was asked to end is waited for.
	GRACE_MS = 1000,
	EXIT_BY_SIGNAL = 128,
};

/// What lasts over all runs.
struct session {
	struct stat_flags *flags;
	char **command, **command_line;
	const struct notes *notes;
	struct signals signals;
	struct stat_output output;
	struct control *control;
	struct writer *writer;
	/// The signal that asked us to stop, or 0.
	int stop_signal;
	/// No further run is wanted.
	bool stopped;
	int status;

	/// The latest run. The workload is NULL without a command.
	struct workload *workload;
	struct target *target;
	struct meter meter;
	/// When the delay, the next interval and the timeout end.
	uint64_t enable_at, interval_at, end_at;
	unsigned intervals;
	/// --interval-count has been reached.
	bool complete;
};

static void forget_run(struct session *session)
{
	meter_release(&session->meter);
	target_drop(&session->target);
	workload_drop(&session->workload);
	session->target = NULL;
	session->workload = NULL;
}

static void session_release(struct session *session)
{
	forget_run(session);
	control_drop(&session->control);
	writer_drop(&session->writer);
	stat_output_release(&session->output);
}

static void say(const struct session *session, const char *line)
{
	if (!session->flags->display.quiet)
		print_announcement(line);
}

static struct stint_error *run_hook(struct session *session, const char *flag, const char *script)
{
	if (!script)
		return NULL;
	char *const shell[] = { "/bin/sh", "-c", (char *)script, NULL };
	OWNED(workload) hook = NULL;
	TRY(workload_hold(shell, &session->signals.heritage, session->writer && writer_is_pipe(session->writer),
			  &hook));
	TRY(workload_start(hook));
	workload_finish(hook, 0);
	if (hook->wait_status)
		return error_new(STINT_ERROR_SYSTEM, "the command of %s failed: %s", flag, script);
	return NULL;
}

/// Sleeps until DEADLINE, a signal or, while counting, a control command or a ring that needs draining.
static struct stint_error *wait_until(struct session *session, uint64_t deadline, bool counting)
{
	struct switch_watch *switches = counting ? session->meter.switches : NULL;
	struct pollfd watched[] = {
		{ .fd = session->signals.fd, .events = POLLIN },
		{ .fd = counting && session->control ? session->control->fd : -1, .events = POLLIN },
		{ .fd = switches ? switch_watch_fd(switches) : -1, .events = POLLIN },
	};
	uint64_t now = monotonic_ns(), left = deadline > now ? deadline - now : 0;
	struct timespec timeout = { (time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND) };
	if (ppoll(watched, COUNT_OF(watched), deadline == NEVER ? NULL : &timeout, NULL) < 0 && errno != EINTR)
		return error_system(errno, "cannot wait");
	for (int signal; watched[0].revents && (signal = signals_next(&session->signals));) {
		if (signal_asks_to_stop(signal)) {
			session->stop_signal = signal;
			session->stopped = true;
		}
	}
	return watched[2].revents ? switch_watch_drain(switches) : NULL;
}

static uint64_t after_ms(uint64_t start, unsigned ms)
{
	return ms ? start + ms * NS_PER_MS : NEVER;
}

static struct stint_error *start_counting(struct session *session, bool enable)
{
	TRY(meter_start(&session->meter, enable));
	session->enable_at = NEVER;
	session->interval_at = after_ms(session->meter.start_ns, session->flags->interval_ms);
	session->end_at = after_ms(session->meter.start_ns, session->flags->timeout_ms);
	return NULL;
}

/// Passes on what was just read.
static struct stint_error *end_interval(struct session *session)
{
	if (session->writer)
		TRY(stat_file_add_round(session->writer, &session->meter.tally, false));
	TRY(stat_output_interval(&session->output, &session->meter.tally));
	tally_end_interval(&session->meter.tally);
	return NULL;
}

/// NAME is empty for every event.
static struct stint_error *switch_events(struct session *session, const char *name, bool on)
{
	if (session->enable_at != NEVER)
		TRY(start_counting(session, false));
	if (!*name) {
		TRY(meter_switch(&session->meter, NULL, on));
		say(session, on ? "Events enabled" : "Events disabled");
		return NULL;
	}
	bool found = false;
	FOR_EACH(counter, session->meter.counters) {
		if (!strcmp(counter->event->name, name)) {
			TRY(meter_switch(&session->meter, counter, on));
			found = true;
		}
	}
	if (!found)
		note(session->notes, NOTE_WARNING, "no event is called %s", name);
	return NULL;
}

static struct stint_error *obey_control(struct session *session)
{
	while (session->control) {
		struct control_command command = control_next(session->control);
		if (command.verb == CONTROL_NONE)
			break;
		if (command.verb == CONTROL_UNKNOWN) {
			note(session->notes, NOTE_WARNING, "there is no control command '%s'", command.argument);
			continue;
		}
		if (command.verb == CONTROL_ENABLE || command.verb == CONTROL_DISABLE)
			TRY(switch_events(session, command.argument, command.verb == CONTROL_ENABLE));
		if (command.verb == CONTROL_EVLIST)
			FOR_EACH(event, &session->flags->events)
				say(session, event->name);
		session->stopped |= command.verb == CONTROL_STOP;
		control_acknowledge(session->control);
	}
	return NULL;
}

static struct stint_error *keep_time(struct session *session)
{
	const struct stat_flags *flags = session->flags;
	uint64_t now = monotonic_ns();
	if (now >= session->enable_at) {
		TRY(start_counting(session, true));
		say(session, "Events enabled");
	}
	if (now < session->interval_at)
		return NULL;
	session->complete = ++session->intervals == flags->interval_count;
	TRY(meter_read(&session->meter, session->workload, session->complete));
	// Keep to the grid, and skip the points that were slept through.
	uint64_t step = flags->interval_ms * NS_PER_MS;
	session->interval_at += ((now - session->interval_at) / step + 1) * step;
	return end_interval(session);
}

static bool is_over(struct session *session)
{
	return session->stopped || session->complete || monotonic_ns() >= session->end_at ||
	       (session->workload ? workload_has_ended(session->workload) : target_has_ended(session->target));
}

static struct stint_error *watch(struct session *session)
{
	bool must_look = target_is_attached(session->target);
	do {
		uint64_t deadline = MIN(session->enable_at, MIN(session->interval_at, session->end_at));
		TRY(wait_until(session, MIN(deadline, after_ms(monotonic_ns(), must_look ? LOOK_EVERY_MS : 0)), true));
		if (must_look)
			TRY(meter_note_times(&session->meter));
		TRY(obey_control(session));
		if (!is_over(session))
			TRY(keep_time(session));
	} while (!is_over(session));
	return NULL;
}

static struct stint_error *await_workload(struct session *session)
{
	uint64_t deadline = after_ms(monotonic_ns(), GRACE_MS);
	while (!workload_has_ended(session->workload) && monotonic_ns() < deadline)
		TRY(wait_until(session, deadline, false));
	return NULL;
}

static struct stint_error *end_workload(struct session *session)
{
	struct workload *workload = session->workload;
	// --interval-count ends the counting, and not the command.
	while (session->complete && !session->stopped && !workload_has_ended(workload) &&
	       monotonic_ns() < session->end_at)
		TRY(wait_until(session, session->end_at, false));
	// Ctrl-C reaches the command too, which may be tidying up.
	if (session->stop_signal == SIGINT)
		TRY(await_workload(session));
	bool cut_short = !workload_has_ended(workload);
	if (cut_short) {
		kill(workload->pid, SIGTERM);
		TRY(await_workload(session));
	}
	int signal = workload->ended && WIFSIGNALED(workload->wait_status) ? WTERMSIG(workload->wait_status) : 0;
	// As in perf, a timeout shows in the status, and an end that was asked for in any other way does not.
	if (cut_short && session->stopped)
		session->status = 0;
	else
		session->status = signal ? EXIT_BY_SIGNAL + signal : WEXITSTATUS(workload->wait_status);
	if (signal && !cut_short && !session->stop_signal) {
		SCOPED(text) line = { 0 };
		text_format(&line, "%s: %s", workload->program, strsignal(signal));
		say(session, text_string(&line));
	}
	return NULL;
}

/// Of the events that the user named, and only for people: programs look for <not supported>.
static void explain_unsupported(const struct session *session)
{
	const struct counters *counters = session->meter.counters;
	for (size_t index = 0; index < counters->count; index++) {
		const struct stint_error *failure = meter_failure(&session->meter, index);
		bool loud = index < session->flags->typed_events && session->output.style.format == STAT_TEXT;
		if (failure)
			note(session->notes, loud ? NOTE_INFO : NOTE_DETAIL, "%s. %s", stint_error_message(failure),
			     stint_error_cure(failure) ?: "");
	}
}

static struct stint_error *open_run(struct session *session)
{
	struct stat_flags *flags = session->flags;
	const struct sheet_options *sheet = &flags->display.sheet;
	bool first = !session->meter.counters, piped = session->writer && writer_is_pipe(session->writer);
	forget_run(session);
	if (*session->command)
		TRY(workload_hold(session->command, &session->signals.heritage, piped, &session->workload));
	TRY(target_new(&flags->target, session->workload ? session->workload->pid : 0, first ? session->notes : NULL,
		       &session->target));
	struct meter_options options = {
		.delayed = flags->delay_ms != 0,
		.no_inherit = flags->no_inherit,
		.only_user = flags->only_user,
		.only_kernel = flags->only_kernel,
		.aggregation = sheet->aggregation,
		.show_opens = flags->display.verbosity > 1,
		.notes = session->notes,
	};
	TRY(meter_open(&session->meter, &flags->events, session->target, &options));
	if (first)
		explain_unsupported(session);
	if (first && session->target->kind == TARGET_COMMAND && flags->events.count)
		workload_mind_privilege(session->workload, session->notes);
	struct stat_config config = { sheet->aggregation, flags->interval_ms, sheet->unscaled };
	return session->writer ? stat_file_begin(session->writer, &session->meter.tally, &config, session->command_line)
			       : NULL;
}

static struct stint_error *start_run(struct session *session)
{
	int delay_ms = session->flags->delay_ms;
	session->intervals = 0;
	session->complete = false;
	session->interval_at = session->end_at = NEVER;
	if (delay_ms)
		say(session, "Events disabled");
	if (delay_ms > 0)
		session->enable_at = after_ms(monotonic_ns(), (unsigned)delay_ms);
	else
		TRY(start_counting(session, !delay_ms));
	if (session->workload)
		TRY(workload_start(session->workload));
	// Earlier results make way only for a run that has started.
	if (session->writer)
		TRY(writer_publish(session->writer));
	return stat_output_begin(&session->output);
}

static struct stint_error *run_once(struct session *session)
{
	const struct stat_flags *flags = session->flags;
	if (flags->sync)
		sync();
	TRY(run_hook(session, "--pre", flags->before));
	TRY(open_run(session));
	TRY(start_run(session));
	TRY(watch(session));
	if (!session->complete) {
		TRY(meter_read(&session->meter, session->workload, true));
		if (flags->interval_ms)
			TRY(end_interval(session));
		else if (session->writer)
			TRY(stat_file_add_round(session->writer, &session->meter.tally, true));
	}
	if (session->target->kind == TARGET_CPUS)
		target_mind_new_cpus(session->target, session->notes);
	return session->workload ? end_workload(session) : NULL;
}

/// Of an event that was on while its target ran, and never got a counter. Only for people, as above.
static void explain_unscheduled(const struct session *session, const struct sheet *sheet)
{
	FOR_EACH(row, sheet) {
		const struct tallied_event *event = row_event(sheet, row);
		// On a hybrid CPU the task may have kept to the other kind of core, and a cgroup's tasks may have
		// slept.
		if (session->output.style.format != STAT_TEXT || row->running_ns.mean > 0 ||
		    row->enabled_ns.mean <= 0 || event->cgroup || event->event.cpus || !event->supported)
			continue;
		if (event->is_unknown)
			note(session->notes, NOTE_INFO,
			     "%s is not counted: tasks switched faster than this user can follow. Root can count it.",
			     event->event.name);
		else
			note(session->notes, NOTE_INFO, "%s never got a counter. " CURE_FOR_NO_COUNTER,
			     event->event.name);
		return;
	}
}

static void describe_subject(const struct session *session, struct text *subject)
{
	const struct target_options *options = &session->flags->target;
	enum target_kind kind = session->target->kind;
	if (kind == TARGET_PROCESSES || kind == TARGET_THREADS) {
		text_format(subject, "%s id '%s'", options->pids ? "process" : "thread",
			    options->pids ?: options->tids);
	} else if (kind == TARGET_USER) {
		text_format(subject, "user '%s'", options->user);
	} else if (kind != TARGET_COMMAND) {
		text_format(subject, "'%s%s'", options->cpus ? "CPU(s) " : "system wide", options->cpus ?: "");
	} else {
		for (char **word = session->command; *word; word++)
			text_format(subject, "%c%s", word == session->command ? '\'' : ' ', *word);
		text_char(subject, '\'');
	}
}

/// Runs as often as asked, and shows the averages. A failing --post ends it, but the counts so far are shown.
static struct stint_error *run_series(struct session *session)
{
	const struct stat_flags *flags = session->flags;
	SCOPED(sheet) sheet = { .options = flags->display.sheet };
	AUTO_VECTOR VECTOR(uint64_t) runs_ns = { 0 };
	OWNED(stint_error) hook_failure = NULL;
	do {
		TRY(run_once(session));
		// A run that was cut short would spoil the mean of whole ones.
		if (!session->stopped || !runs_ns.count) {
			TRY(sheet_add(&sheet, &session->meter.tally, SPAN_WHOLE));
			TRY_ALLOC(VECTOR_PUSH(&runs_ns, session->meter.tally.elapsed_ns));
		}
		hook_failure = run_hook(session, "--post", flags->after);
	} while (runs_ns.count < flags->runs && !session->stopped && !hook_failure);

	SCOPED(text) subject = { 0 };
	describe_subject(session, &subject);
	bool has_usage = session->target->kind == TARGET_COMMAND && session->workload->ended;
	struct stat_totals totals = {
		.subject = text_string(&subject),
		.usage = has_usage ? &session->workload->usage : NULL,
		.runs_ns = flags->table ? runs_ns.items : NULL,
	};
	if (session->writer)
		TRY(writer_finish(session->writer));
	TRY(stat_output_totals(&session->output, &sheet, &totals));
	explain_unscheduled(session, &sheet);
	return TAKE(hook_failure);
}

struct stint_error *stat_run(struct stat_flags *flags, char **command, char **command_line, int *status)
{
	SCOPED(session) session = {
		.flags = flags,
		.command = command,
		.command_line = command_line,
		.notes = printed_notes(flags->display.quiet, flags->display.verbosity),
	};
	if (flags->control)
		TRY(control_open(flags->control, &session.control));
	TRY(stat_output_open(&session.output, &flags->display));
	TRY(signals_take_over(&session.signals));
	if (flags->data_path)
		TRY(writer_open_as((struct output_request){ flags->data_path, .live = true, .notes = session.notes,
							    .asked_to_stop = signals_asked_to_stop },
				   &session.writer));
	do
		TRY(run_series(&session));
	while (!flags->runs && !session.stopped);
	*status = session.status;
	if (session.stop_signal) {
		forget_run(&session);
		die_by_signal(session.stop_signal);
	}
	return NULL;
}
