// What a thread that is blocked in a system call waits on, and what would end that wait.
//
// It reads the thread's memory and descriptors as they are now. So the answer holds only if the thread has stayed
// blocked until it is given, which the caller must learn by other means.
#pragma once

#include "kernel/calls/descriptors.h"
#include "kernel/sleepers.h"

/// Those that can be told from outside.
enum wait_ending {
	ENDS_SOMEHOW,
	/// At the end of the child `subject`, or of any child if that is 0.
	ENDS_WITH_CHILD,
	/// At the end of the thread `subject`.
	ENDS_WITH_THREAD,
	/// When the child that it has just made execs or ends.
	ENDS_WITH_VFORK,
	/// When the pipe `subject` is written to or closed.
	ENDS_WITH_WRITER,
	/// `subject` nanoseconds after it began, or from now.
	ENDS_AFTER_LENGTH,
	ENDS_AFTER_REST,
};

struct wait_outlook {
	enum wait_ending ending;
	uint64_t subject;
};

/// A zeroed one is ready.
struct object_finder {
	struct found_object found, parts[MOST_NAMED_DESCRIPTORS];
	struct socket_cache sockets;
	/// The epoll sets that were large lately, since the kernel lists one whole or not at all.
	SET(struct { uint64_t key; }) large_sets;
	uint64_t large_since;
};

void object_finder_release(struct object_finder *finder);

/// The object's name lasts until the next call.
void find_wait_object(struct object_finder *finder, pid_t pid, pid_t tid, const struct sleeper *sleeper,
		      struct wait_object *object, struct wait_outlook *outlook);

/// Whether the process has this thread now.
bool has_thread(pid_t pid, pid_t tid);
