// Which threads have waits that count, among those that exist when a recording starts.
#pragma once

#include "kernel/target.h"
#include "record/instruments/waits/wait_notes.h"

/// Adds them to THREADS. FOLLOWS says that the events pass to new threads.
MUST_USE struct stint_error *list_waiting_threads(struct target *target, bool follows, struct target_threads *threads);

/// Describes one of them as /proc shows it now. False if it has ended, or is outside the target's CPUs or cgroups.
/// CGROUP_ROOT is from cgroup_mount_point().
bool describe_found_thread(const struct target *target, const char *cgroup_root, const struct target_thread *thread,
			   struct wait_note *note);

static inline void target_threads_release(struct target_threads *threads)
{
	SET_RELEASE(threads);
}
