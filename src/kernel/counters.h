// A list of events, opened over a target.
//
// The caller fills in each attr first, `disabled`, `inherit` and `enable_on_exec` too. Opening may then change an
// event's attr, name and group, as perf's fallbacks do, and says so in notes. The list and the target must outlive
// the counters, and the list must not grow meanwhile.
#pragma once

#include "event/event.h"
#include "kernel/target.h"

struct descriptor {
	int fd;
	/// Each is -1 for any.
	int cpu;
	pid_t pid, tid;
	uint64_t id;
};

struct counter {
	struct event *event;
	/// By thread, then by CPU. A member's are in step with its leader's. None for a tool event, one that failed, or
	/// one whose PMU has none of the target's CPUs.
	VECTOR(struct descriptor) descriptors;
	/// Why it is not supported, under `keep_going`.
	struct stint_error *failure;
	/// What counter_switch() last did, if anything.
	enum counter_state {
		COUNTER_AS_OPENED,
		COUNTER_OFF,
		COUNTER_ON,
	} state;
};

struct counters_options {
	/// Open a task's events on each CPU, as rings need if they are inherited, rather than once on any CPU.
	bool on_each_cpu;
	/// An event that this machine lacks is left with its `failure`. Want of permission is an error still.
	bool keep_going;
	/// Where cycles cannot be had, open cpu-clock.
	bool clock_for_cycles;
	/// The caller has its own counts of switches and migrations, so those events may be opened without the kernel.
	bool switches_are_watched;
	/// An event for every online CPU and every cgroup, whatever -C and -G say, or NULL.
	const struct event *everywhere;
	/// Each attr and each open become detail notes, as for -vv.
	bool show_opens;
	const struct notes *notes;
};

/// One for each event of the list, in its order.
struct counters {
	VECTOR_OF(struct counter);
	/// perf_event_paranoid limited some event to user space, and its name gained the modifier u.
	bool kernel_hidden;
	/// The target made threads while they were being opened.
	bool saw_births;
};

/// Raises our soft limit on descriptors if it must. No thread of an attached target is missed or opened twice.
MUST_USE struct stint_error *counters_open(struct event_list *events, struct target *target,
					   const struct counters_options *options, struct counters **out);
void counters_free(struct counters *counters);
DEFINE_OWNED(counters)

/// Enables every group that is not enabled by the command's exec. Uncore events never are.
MUST_USE struct stint_error *counters_start(struct counters *counters);

/// Enables once more those that are on and are inherited. See measurement_catch_up().
MUST_USE struct stint_error *counters_enable_again(struct counters *counters);

/// Turns every group on or off.
MUST_USE struct stint_error *counters_switch(struct counters *counters, bool on);
MUST_USE struct stint_error *counter_switch(struct counter *counter, bool on);

/// The kernel accepts a group that fits an empty PMU, and then never runs it if others hold counters.
#define CURE_FOR_NO_COUNTER \
	"Use fewer events or smaller groups, or free the counter that `sysctl kernel.nmi_watchdog=0` gives back."

/// A field that the read format lacks is zero.
struct counter_reading {
	uint64_t value, enabled_ns, running_ns, lost;
};

/// Reads an event's own count, with its inherited children's, in any read format. An event that is pinned and could
/// not be scheduled reads as zeros.
MUST_USE struct stint_error *counter_read(const struct counter *counter, const struct descriptor *descriptor,
					  struct counter_reading *reading);

enum {
	/// The kernel refuses a group whose reading would be longer.
	MOST_READING_BYTES = 16 << 10
};

/// The same, as the kernel lays it out. SIZE is 0 if the event could not be scheduled.
MUST_USE struct stint_error *counter_read_raw(const struct counter *counter, const struct descriptor *descriptor,
					      uint64_t words[MOST_READING_BYTES / sizeof(uint64_t)], size_t *size);
