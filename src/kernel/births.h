// Attaching to a target that keeps making threads.
//
// A thread that begins meanwhile inherits all, some or none of the events, and the kernel does not say which. Opening
// them on it too could count it twice; leaving it could miss it. So each thread is watched from before its opens, and
// the time of a birth tells: before its parent's opens it has nothing, after them everything, and during them the
// parent is closed, which takes the copies away, and opened again.
//
// A thread whose clone() is preempted just as its parent is opened can be missed.
#pragma once

#include "kernel/target.h"

struct thread_opener {
	/// Opens every event on a thread. One that has ended is no error.
	struct stint_error *(*open)(void *context, const struct target_thread *thread);
	void (*close)(void *context, pid_t tid);
	void *context;
};

/// Nothing may be open on the target's threads yet. Takes one more descriptor for each thread and CPU while it runs.
MUST_USE struct stint_error *attach_among_births(struct target *target, const struct thread_opener *opener);
