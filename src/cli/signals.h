// Signals, for the commands that measure. They are blocked and read from a descriptor, so that a loop can poll for
// them and nothing runs in a handler.
#pragma once

#include "kernel/workload.h"

struct signals {
	/// Readable while SIGINT, SIGTERM, SIGHUP, SIGUSR2 or SIGCHLD is pending.
	int fd;
	/// For workload_hold().
	struct workload_heritage heritage;
};

/// Call it once, before any thread starts or any limit is raised. From then on a closed pipe or a file size limit
/// shows as a failed write.
MUST_USE struct stint_error *signals_take_over(struct signals *signals);

/// Takes a pending signal, or gives 0. Does not block.
int signals_next(const struct signals *signals);

/// Whether a signal has asked us to stop, be it taken or still pending. It is a stop_check.
bool signals_asked_to_stop(void);

/// For any command that blocks them: whether a signal is pending that the user sent to end the process.
bool interrupt_is_held(void);

/// Drops those that are pending, and lets later ones end the process again.
void signals_give_back(struct signals *signals);

static inline bool signal_asks_to_stop(int signal)
{
	return signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
}

/// For a command that has failed: if a signal had asked it to stop, it ends by that.
void die_if_asked_to_stop(void);

/// Ends this process by a signal, without a core dump, so that its parent sees what the user or the workload did.
_Noreturn void die_by_signal(int number);
