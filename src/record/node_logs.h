// A newer node that is asked for its map also writes isolate-ADDRESS-PID-v8.log in its working folder, for each of its
// threads that runs JavaScript. No variable turns that off, so the logs are removed. One thread at a time.
#pragma once

#include "base/words.h"
#include "binary/find/process_view.h"

/// A zeroed one is empty.
struct node_logs {
	/// By the pid that each has in its own namespace.
	SET(struct logging_process {
		int32_t key;
		/// Its arguments were read, and ask for no log.
		bool is_sure;
	}) processes;
	/// Where they were when they began. The first `settled` are looked at only once more, at the end.
	VECTOR(char *) folders;
	size_t settled;
	/// On the monotonic clock.
	uint64_t added_ns, swept_ns;
	/// The time of day at which the first process began. An older log is of another that had its pid.
	uint64_t began_ns;
};

/// ARGUMENTS is empty if the process has ended.
MUST_USE bool node_logs_add(struct node_logs *logs, int32_t pid, const struct process_view *view,
			    const char *arguments);

/// Removes those of the latest processes, now and then, so that the program hardly sees them.
void node_logs_sweep_new(struct node_logs *logs);
void node_logs_sweep_all(struct node_logs *logs);
void node_logs_release(struct node_logs *logs);
