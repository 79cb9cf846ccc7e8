// When each thread ran and waited, and when the critical path was on it. It owns its text.
#pragma once

#include "stream/walk.h"

enum {
	/// What comes after so many is left out, which bounds memory and the size of a page.
	MOST_STRETCHES = 2000000
};

enum stretch_kind {
	/// Waits are drawn over it.
	STRETCH_RUNNING,
	STRETCH_BLOCKED,
	STRETCH_PREEMPTED,
	STRETCH_CRITICAL,
	/// Private: it becomes running, unless the recorder followed the thread.
	STRETCH_SAMPLED,
};

struct lane_stretch {
	uint64_t start, end;
	/// How much of this time was not spent so, as it stands for several short waits or visits of the path.
	uint32_t gaps_ns;
	uint32_t cause : 29;
	enum stretch_kind kind : 3;
};

/// Here and below, a text is an index into `texts`.
struct thread_lane {
	struct {
		int32_t pid, tid;
	} key;
	/// Its last name, and its process's last command line if that was asked for.
	uint32_t name, command_line;
	/// In the order of their starts.
	VECTOR(struct lane_stretch) stretches;
	/// Private: its latest stretch of running, counting from 1, and whether the recorder followed it.
	uint32_t open;
	bool is_followed;
};

/// Stacks share their roots. They count from 1.
struct lane_stack {
	struct {
		uint32_t caller, name;
	} key;
};

struct lane_cause {
	struct {
		uint32_t stack, object, waker;
		/// 0 unless a thread woke it.
		int32_t waker_tid;
	} key;
};

/// A zeroed one is empty. All orders follow from the recording.
struct lanes {
	SET_OF(struct thread_lane);
	SET(struct lane_cause) causes;
	SET(struct lane_stack) stacks;
	/// The first is empty.
	SET(struct { const char *key; }) texts;
	struct strings strings;
	/// Unless 0, there were too many stretches, and those that were written from this time on are missing.
	uint64_t cut_at;
	/// Threads ran whenever they did not wait. Otherwise they are only known to have run at their samples.
	bool has_every_wait;
};

struct lanes_request {
	/// Its files and functions do not apply.
	const struct filter *filter;
	const struct path_visits *path;
	bool command_lines;
	/// Of enum source_detail.
	unsigned source;
};

/// Reads a stream that has no view and has had no window.
MUST_USE struct stint_error *lanes_read(struct lanes *lanes, struct stream *stream,
					const struct lanes_request *request);
void lanes_release(struct lanes *lanes);
