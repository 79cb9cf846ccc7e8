// Live counting: opens events over a target, and reads them into a tally.
#pragma once

#include "count/sheet.h"
#include "count/switch_watch.h"
#include "kernel/counters.h"
#include "kernel/workload.h"

struct meter_options {
	/// Counting begins with meter_start() or later, not with the command's exec.
	bool delayed;
	bool no_inherit;
	/// For the events that have no modifier of their own for it.
	bool only_user, only_kernel;
	enum aggregation aggregation;
	unsigned cache_level;
	/// Read each CPU's counters from that CPU, which spares it an interrupt for each group.
	bool visits_cpus;
	bool show_opens;
	const struct notes *notes;
};

/// A zeroed one is closed.
struct meter {
	struct tally tally;
	struct counters *counters;
	const struct target *target;
	/// Whose time user_time and system_time are, if they are not a CPU's: a whole process, or one thread.
	bool times_by_process;
	bool visits_cpus;
	/// What those two were at the start, for each of their cells in turn.
	VECTOR(uint64_t) times_at_start;
	uint64_t start_ns;
	/// Gives switches and migrations their counts where the kernel is left out. Otherwise NULL.
	struct switch_watch *switches;
	/// Why that could not be opened, so that they are not supported.
	struct stint_error *no_switches;
};

/// What is counted if nothing is named.
MUST_USE struct stint_error *add_default_events(struct event_list *events, bool for_cpus);

/// The events of -d, -dd or -ddd.
MUST_USE struct stint_error *add_detailed_events(struct event_list *events, unsigned detail);

/// An event that the machine lacks is tallied as not supported. The list and the target must outlive the meter.
MUST_USE struct stint_error *meter_open(struct meter *meter, struct event_list *events, struct target *target,
					const struct meter_options *options);

/// Starts the clock, and with ENABLE every event that does not wait for the command's exec.
MUST_USE struct stint_error *meter_start(struct meter *meter, bool enable);

/// Turns one counter on or off, or all for NULL.
MUST_USE struct stint_error *meter_switch(struct meter *meter, struct counter *counter, bool on);

/// Why the event at INDEX is not supported, or NULL.
const struct stint_error *meter_failure(const struct meter *meter, size_t index);

/// Brings the tally up to now. COMMAND may be NULL. The LAST reading stops the events first.
MUST_USE struct stint_error *meter_read(struct meter *meter, const struct workload *command, bool last);

/// A task's times vanish with it, so call this often while attached. It does nothing without user_time or system_time.
MUST_USE struct stint_error *meter_note_times(struct meter *meter);

void meter_release(struct meter *meter);
