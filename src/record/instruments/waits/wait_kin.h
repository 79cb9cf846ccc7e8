// Tells who woke a thread where no program on the scheduler saw it: from the call that it was blocked in, and from the
// forks, execs and exits around it. That is enough for a build. What does not follow from those stays unknown.
//
// - wait4, waitid: the child that it names, or else the first that ended.
// - sigsuspend, pause, poll or select in a lone thread that handles SIGCHLD, as make's: the first child that ended. A
//   token from another make has no known waker.
// - glibc's pthread_join, or vfork: that thread or child.
// - A read from a pipe: the lone thread that has it for its standard output. Of several, the last to run, if the others
//   had ended or been idle for 10 ms.
// - A sleep that lasted its full length: the timer.
// - A lone thread's call that was missed: its child, if that just ended or was just forked and ran a new program, and
//   the thread was not last seen waiting for something else.
#pragma once

#include "record/instruments/waits/wait_books.h"
#include "record/instruments/waits/wait_queue.h"

/// A zeroed one is empty.
struct wait_kin {
	SET(struct kin_thread) threads;
	SET(struct kin_process) processes;
};

void wait_kin_release(struct wait_kin *kin);

/// Takes each note of a thread, before its account does. At a return, it gives that account the waker if it can tell.
/// QUEUE has the notes that follow.
void wait_kin_hear(struct wait_kin *kin, struct books *books, struct account *account, const struct wait_note *note,
		   const struct wait_queue *queue);

/// Drops what ended too long before NOW to wake anyone.
void wait_kin_forget(struct wait_kin *kin, uint64_t now);
