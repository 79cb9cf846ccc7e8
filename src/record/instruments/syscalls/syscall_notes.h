// The samples that the recorder makes of the BPF program's tables: sums, and calls that threads are still in.
#pragma once

#include "kernel/bpf/syscall_tracer.h"
#include "kernel/calls/descriptors.h"

/// Set the first five members, and zero the rest.
struct syscall_notes {
	const struct syscall_options *options;
	const struct syscall_tracer *tracer;
	/// Of the event of notes.
	const struct perf_event_attr *attr;
	uint64_t id;
	/// What a time namespace adds to the monotonic clock.
	uint64_t clock_offset;

	/// Of the samples that are being made, or 0.
	uint64_t time;
	/// The threads that were there at the last look, by serial.
	SET(struct looked_at_thread {
		uint32_t key;
		/// The start of the call that has been told as unfinished.
		uint64_t told;
		uint64_t look;
	}) threads;
	uint64_t looks;
	struct socket_cache sockets;
	struct found_object object;
	struct text raw;
};

/// Appends the sums of the threads that have ended, and the calls that have gone on for long. IS_LAST takes all of
/// both.
MUST_USE struct stint_error *syscall_notes_take(struct syscall_notes *notes, bool is_last, struct text *out);

/// Appends the calls in which the threads were blocked before we came.
void syscall_notes_find_blocked(struct syscall_notes *notes, const struct target_threads *threads, struct text *out);

void syscall_notes_release(struct syscall_notes *notes);
