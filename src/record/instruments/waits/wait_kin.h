// Tells who woke a thread where no program on the scheduler saw it: from the call that it was blocked in, and from the
// forks, execs and exits around it. That is enough for a build. What does not follow from those stays unknown.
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
