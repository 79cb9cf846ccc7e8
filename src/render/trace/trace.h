// The text of `stint trace`, in perf's layout: a line for each system call, page fault or other event, and a summary.
#pragma once

#include "kernel/calls/syscall_choice.h"
#include "stream/stream.h"

struct trace_style {
	/// The calls that are chosen, and those of them that get lines. Its `sends` and `sums` are not looked at.
	const struct syscall_options *syscalls;
	bool hides_syscalls, hides_lines, has_summary;
	/// A process whose events are not shown, besides those that are spared.
	pid_t own_pid;
	/// PERF_COUNT_SW_PAGE_FAULTS_*, as bits: those that are shown.
	unsigned faults;
	/// 0 is no limit.
	uint64_t most_events;
	unsigned least_frames, most_frames, most_rows;
	bool has_full_times, hides_comms, shows_cpus, uses_print_formats;
	bool sums_errnos, sums_threads_together;
};

/// Writes each window's lines as it comes. It returns at the stream's end, or after the most events.
MUST_USE struct stint_error *write_trace(struct stream *stream, const struct trace_style *style, int fd);
