// How a running process sees itself, which in a container is not as we see it.
#pragma once

#include "base/macros.h"

struct process_view {
	/// In its innermost namespace, by which it names its files.
	int32_t own_pid;
	/// Its pid or its /tmp is not ours.
	bool contained;
	/// When it began, in nanoseconds since 1970, to a clock tick.
	uint64_t started_ns;
	/// Its /tmp, which outlives it while this is open. -1 if we may not look there.
	int tmp_fd;
};

#define NO_PROCESS_VIEW ((struct process_view){ .tmp_fd = -1 })

/// False if the process has ended.
MUST_USE bool process_view_of(int32_t pid, struct process_view *view);
void process_view_release(struct process_view *view);

/// Opens the regular file at an absolute PATH as a process sees it, following no link out of its root. -1 on failure.
int open_as_process(int32_t pid, const char *path);

/// The process's perf-PID.map, or -1.
int process_view_open_map(const struct process_view *view);
