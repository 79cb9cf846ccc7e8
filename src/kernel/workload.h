// The command that is measured. It is forked and held until the events are open, and then it execs.
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "kernel/environment.h"

#include <signal.h>
#include <sys/resource.h>

/// What the measuring process had before it changed them for itself. The command gets them back.
struct workload_heritage {
	sigset_t signal_mask;
	struct rlimit descriptor_limit;
};

struct workload {
	pid_t pid;
	const char *program;
	/// Our end of the socket on which the child waits, or -1 once it has been released.
	int leash;
	bool ended;
	/// Both as from wait4(), once it has ended.
	int wait_status;
	struct rusage usage;
};

/// Forks the child for ARGV, which must outlive it. It gets our environment, and so our locale, with these changes.
MUST_USE struct stint_error *workload_hold(char *const *argv, const struct environment *environment,
					   const struct workload_heritage *heritage, bool output_to_stderr,
					   struct workload **out);

/// Warns if the program is one that runs as another user or group, since the kernel then takes its events away.
void workload_mind_privilege(const struct workload *workload, const struct notes *notes);

/// Lets the child exec, and returns when it has. If it could not, the error says why.
MUST_USE struct stint_error *workload_start(struct workload *workload);

/// Does not block. SIGCHLD tells when to ask.
bool workload_has_ended(struct workload *workload);

/// Sends SIGNAL, unless that is 0 or the child has ended, and waits for its end.
void workload_finish(struct workload *workload, int signal);

/// A child that is still held ends without running anything. One that runs gets SIGTERM, and is not waited for.
void workload_free(struct workload *workload);
DEFINE_OWNED(workload)
