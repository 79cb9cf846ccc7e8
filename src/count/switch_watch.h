// Context switches and migrations, for a user who may not count in the kernel, where they happen.
//
// Any user may have a record of each time that a task of theirs leaves a CPU or comes onto one. Each of the first is a
// switch, and coming back on another CPU is a migration.
//
// An attached thread's move between its last sleep before the counting and its first run is not seen.
#pragma once

#include "kernel/target.h"

/// Of a thread of the target, with the tasks that it has started since.
struct switch_sums {
	pid_t key;
	uint64_t switches, migrations;
};

struct switch_news {
	SET_OF(struct switch_sums);
	/// A ring overflowed at some time, so the sums are too low. From Linux 6.0 on that spares the switches.
	bool lacks_switches, lacks_migrations;
};

struct switch_watch;

/// It starts switched off. The target is made of tasks.
MUST_USE struct stint_error *switch_watch_open(struct target *target, bool inherit, bool on_exec,
					       struct switch_watch **out);
void switch_watch_free(struct switch_watch *watch);
DEFINE_OWNED(switch_watch)

/// As counters_start() and counters_switch().
MUST_USE struct stint_error *switch_watch_start(struct switch_watch *watch);
MUST_USE struct stint_error *switch_watch_switch(struct switch_watch *watch, bool on);

/// Readable when it is time to drain.
int switch_watch_fd(const struct switch_watch *watch);
MUST_USE struct stint_error *switch_watch_drain(struct switch_watch *watch);

/// Drains, and gives what has happened since the last call, until the next.
MUST_USE struct stint_error *switch_watch_news(struct switch_watch *watch, const struct switch_news **news);
