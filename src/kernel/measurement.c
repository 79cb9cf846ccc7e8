#include "kernel/measurement.h"

#include "base/clock.h"

#include <poll.h>

enum {
	/// A host may have no descriptor to wake us with.
	LOOK_EVERY_MS = 100
};

struct stint_error *measurement_open_control(struct measurement *measurement, const char *specification)
{
	return specification ? control_open(specification, &measurement->control) : NULL;
}

struct stint_error *measurement_hold(struct measurement *measurement, char *const *command, bool output_to_stderr)
{
	if (!command || !*command)
		return NULL;
	return workload_hold(command, &measurement->environment, &measurement->host->heritage, output_to_stderr,
			     &measurement->workload);
}

struct stint_error *measurement_choose_target(struct measurement *measurement, const struct target_options *options,
					      const struct notes *notes)
{
	return target_new(options, measurement->workload ? measurement->workload->pid : 0, notes, &measurement->target);
}

void measurement_start_clock(struct measurement *measurement)
{
	measurement->started_at = monotonic_ns();
	measurement->end_at = after_ms(measurement->started_at, measurement->schedule->end_ms);
	measurement->changes = 0;
}

uint64_t measurement_next_change(const struct measurement *measurement)
{
	const struct schedule *schedule = measurement->schedule;
	if (measurement->changes >= schedule->changes.count)
		return NEVER;
	return measurement->started_at + schedule->changes.items[measurement->changes] * NS_PER_MS;
}

bool measurement_take_change(struct measurement *measurement, bool *on)
{
	if (monotonic_ns() < measurement_next_change(measurement))
		return false;
	*on = measurement->changes++ % 2 == 0;
	return true;
}

/// How long the making of a thread may take on a crowded machine, and on a quiet one.
static const uint64_t clone_ms[] = { 100, 2 };

void measurement_note_enabling(struct measurement *measurement)
{
	measurement->enabled_at = monotonic_ns();
	measurement->catch_ups = measurement->target->kind == TARGET_CPUS ? 0 : COUNT_OF(clone_ms);
}

struct stint_error *measurement_catch_up(struct measurement *measurement, struct counters *counters, uint64_t *deadline)
{
	for (; measurement->catch_ups; measurement->catch_ups--) {
		uint64_t due = after_ms(measurement->enabled_at, clone_ms[measurement->catch_ups - 1]);
		if (monotonic_ns() < due) {
			*deadline = MIN(*deadline, due);
			break;
		}
		TRY(counters_enable_again(counters));
	}
	return NULL;
}

static bool is_stop(enum host_request request)
{
	return request == REQUEST_STOP || request == REQUEST_INTERRUPT;
}

enum host_request measurement_next_request(struct measurement *measurement)
{
	enum host_request request = measurement->host->next_request(measurement->host->context);
	if (is_stop(request)) {
		measurement->stop_request = request;
		measurement->stopped = true;
	}
	return request;
}

bool measurement_take_requests(struct measurement *measurement)
{
	bool any = false;
	for (enum host_request request; (request = measurement_next_request(measurement));)
		any |= is_stop(request);
	return any;
}

struct stint_error *measurement_obey(struct measurement *measurement, control_handler *handle, void *context,
				     bool *obeyed)
{
	struct control *control = measurement->control;
	const struct control_command command = control ? control_next(control) : (struct control_command){ 0 };
	*obeyed = command.verb != CONTROL_NONE;
	if (!*obeyed)
		return NULL;
	TRY(handle(context, &command));
	measurement->stopped |= command.verb == CONTROL_STOP;
	if (command.verb != CONTROL_UNKNOWN)
		control_acknowledge(control);
	return NULL;
}

void measurement_announce(const struct measurement *measurement, const char *line)
{
	measurement->host->announce(measurement->host->context, line);
}

bool measurement_is_over(struct measurement *measurement)
{
	return measurement->stopped || monotonic_ns() >= measurement->end_at ||
	       (measurement->workload && workload_has_ended(measurement->workload));
}

void measurement_await_workload(struct measurement *measurement, uint64_t deadline, bool heeds_stop)
{
	if (workload_has_ended(measurement->workload))
		return;
	for (;;) {
		// Taking requests takes the news of the command's end too, so the look at it must follow.
		bool stops = measurement_take_requests(measurement) && heeds_stop;
		if (workload_has_ended(measurement->workload) || stops || monotonic_ns() >= deadline)
			return;
		poll(&(struct pollfd){ measurement->host->wake_fd, POLLIN }, 1, timeout_until(deadline, LOOK_EVERY_MS));
	}
}

bool measurement_terminate_workload(struct measurement *measurement)
{
	if (!measurement->workload || workload_has_ended(measurement->workload))
		return false;
	kill(measurement->workload->pid, SIGTERM);
	return true;
}

void measurement_end_run(struct measurement *measurement)
{
	target_drop(&measurement->target);
	workload_drop(&measurement->workload);
	measurement->target = NULL;
	measurement->workload = NULL;
	measurement->catch_ups = 0;
}

void measurement_release(struct measurement *measurement)
{
	measurement_end_run(measurement);
	environment_release(&measurement->environment);
	control_drop(&measurement->control);
}

int timeout_until(uint64_t deadline, int most_ms)
{
	uint64_t now = monotonic_ns();
	return deadline <= now ? 0 : (int)MIN((deadline - now - 1) / NS_PER_MS + 1, (uint64_t)most_ms);
}
