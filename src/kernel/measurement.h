// What recording and counting have in common: the command and the target, the requests of the host and of --control,
// when events are on, and the wait for the end. Times are on the monotonic clock.
#pragma once

#include "base/file.h"
#include "kernel/control.h"
#include "kernel/counters.h"
#include "kernel/target.h"
#include "kernel/workload.h"

#define NEVER UINT64_MAX

enum host_request {
	REQUEST_NONE,
	REQUEST_STOP,
	/// A request to stop that has reached the command too, as Ctrl-C does.
	REQUEST_INTERRUPT,
	/// For a recorder: write out the rings that overwrite, and begin a new file if files are switched on request.
	REQUEST_DUMP,
};

/// How a measurement meets the program that it runs in, which alone handles signals and prints.
struct measurement_host {
	/// Readable when there may be a request, or the workload may have ended.
	int wake_fd;
	/// Does not block.
	enum host_request (*next_request)(void *context);
	/// One line of progress that other programs may wait for, such as "Events enabled".
	void (*announce)(void *context, const char *line);
	void *context;
	struct workload_heritage heritage;
	/// For a pipe that has no reader or takes nothing. It takes no request away. May be NULL.
	stop_check *asked_to_stop;
};

/// When events are on. Without `delayed` they are on from the start.
struct schedule {
	bool delayed;
	/// Milliseconds from the start at which they go on, off, on and so on.
	VECTOR(uint64_t) changes;
	/// Likewise, when the measurement stops, or 0.
	uint64_t end_ms;
};

/// The owner fills in the first two members of a zeroed one.
struct measurement {
	const struct measurement_host *host;
	const struct schedule *schedule;
	/// The owner may set variables for the command, before that is held.
	struct environment environment;
	/// NULL without --control.
	struct control *control;
	/// The host's latest request to stop, or REQUEST_NONE.
	enum host_request stop_request;
	/// The host, --control or the owner has asked for the end.
	bool stopped;

	/// Of the present run. The workload is NULL without a command.
	struct workload *workload;
	struct target *target;
	uint64_t started_at, end_at;
	/// How many of the schedule's changes are past.
	size_t changes;
	/// When events were last enabled, and how many times they are yet to be enabled again.
	uint64_t enabled_at;
	size_t catch_ups;
};

/// SPECIFICATION is as for control_open(), or NULL.
MUST_USE struct stint_error *measurement_open_control(struct measurement *measurement, const char *specification);

/// Forks and holds the command, unless that is NULL or empty.
MUST_USE struct stint_error *measurement_hold(struct measurement *measurement, char *const *command,
					      bool output_to_stderr);
MUST_USE struct stint_error *measurement_choose_target(struct measurement *measurement,
						       const struct target_options *options, const struct notes *notes);

/// The schedule counts from now.
void measurement_start_clock(struct measurement *measurement);

/// When the schedule next turns the events on or off, or NEVER.
uint64_t measurement_next_change(const struct measurement *measurement);

/// Takes the next change, if that is due.
bool measurement_take_change(struct measurement *measurement, bool *on);

/// A thread that is being made while its parent's events are enabled can inherit them disabled, and pass that on. So
/// whoever enables the events of a target that may be making threads says so with the first of these. The owner's loop
/// calls the second, which enables them again when that is due, and brings DEADLINE forward to the next such time.
void measurement_note_enabling(struct measurement *measurement);
MUST_USE struct stint_error *measurement_catch_up(struct measurement *measurement, struct counters *counters,
						  uint64_t *deadline);

/// Takes one of the host's requests, and notes it if it is to stop.
enum host_request measurement_next_request(struct measurement *measurement);

/// Takes them all, for an owner that heeds only those to stop, and says whether there was such a one.
bool measurement_take_requests(struct measurement *measurement);

typedef struct stint_error *control_handler(void *context, const struct control_command *command);

/// Gives the next command of --control, if there is one, to HANDLE, and then acknowledges it. It notes `stop` itself.
MUST_USE struct stint_error *measurement_obey(struct measurement *measurement, control_handler *handle, void *context,
					      bool *obeyed);

void measurement_announce(const struct measurement *measurement, const char *line);

/// Whether it was stopped, its time is up or its command has ended.
bool measurement_is_over(struct measurement *measurement);

/// Waits until the command ends or DEADLINE comes; with HEEDS_STOP, also until the host asks to stop.
void measurement_await_workload(struct measurement *measurement, uint64_t deadline, bool heeds_stop);

/// Sends SIGTERM to a command that still runs, and says whether it did.
bool measurement_terminate_workload(struct measurement *measurement);

/// Lets go of the command and the target. Another run may follow.
void measurement_end_run(struct measurement *measurement);
void measurement_release(struct measurement *measurement);

/// NEVER for 0.
static inline uint64_t after_ms(uint64_t start, uint64_t ms)
{
	return ms ? start + ms * NS_PER_MS : NEVER;
}

/// For poll(): the time until DEADLINE, rounded up, but at most MOST_MS.
int timeout_until(uint64_t deadline, int most_ms);
