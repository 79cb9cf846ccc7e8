// perf_event_open, and what its few error numbers mean for a given event.
#pragma once

#include "event/event.h"

#include <sys/types.h>

/// The system call. The descriptor is closed on exec.
int open_perf_event(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd, unsigned long flags);

/// Whether this user may measure more than user space.
bool may_measure_kernel(void);

/// Why the kernel gave NUMBER for an event on thread TID (-1 for a whole CPU), and what cures it. ATTACHED says that
/// the thread is not one that we started.
MAKES_ERROR struct stint_error *explain_open_failure(const struct event *event, int number, pid_t tid, bool attached);

/// The same for an event that opens alone, but not after the events from LEADER on.
MAKES_ERROR struct stint_error *explain_group_failure(const struct event *leader, const struct event *member,
						      int number);

/// Makes room for COUNT more descriptors, or says what limit is needed.
MUST_USE struct stint_error *reserve_descriptors(size_t count);

/// For an event that happens only in the kernel, which this user may not measure.
MAKES_ERROR struct stint_error *explain_silence(const struct event *event);

/// Whether reserve_descriptors() would succeed.
bool descriptors_would_fit(size_t count);
