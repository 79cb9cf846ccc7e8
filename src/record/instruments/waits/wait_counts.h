// Reads the kernel's counts of each thread's time from /proc, soon after it returns to a CPU. They tell the ledger what
// SWITCH records cannot: see wait_switches.h. They only grow, so a late reading loses no time while the thread lives.
#pragma once

#include "base/set.h"
#include "record/instruments/waits/wait_notes.h"

struct counted_thread {
	int32_t key, pid;
	/// Of the latest note of it, and whether that left it running.
	uint64_t heard;
	bool seems_running;
	/// It is in the queue; and its state is to be read too.
	bool is_due, is_in_doubt;
};

/// The owner fills in the first members of a zeroed one.
struct wait_counts {
	uint64_t (*clock)(const void *context);
	const void *context;
	/// Only a note of a stack, or of a thread that was found, makes a thread one of ours.
	bool needs_samples;

	SET(struct counted_thread) threads;
	/// The tids that are due, from `next` on.
	VECTOR(int32_t) queue;
	size_t next;
	uint64_t last_read;
};

void wait_counts_release(struct wait_counts *counts);

/// Whether this kernel keeps such counts.
bool wait_counts_exist(void);

/// Takes notes in any order. A thread that has ended is read at once, into NOTES. False if there is no memory.
MUST_USE bool wait_counts_hear(struct wait_counts *counts, const struct wait_note *note, struct text *notes);

/// For when records may have been lost: makes every thread due, or only those that seem to run.
MUST_USE bool wait_counts_doubt(struct wait_counts *counts, bool all);

/// Appends notes of the threads that are due: of all, or of as many as an eighth of the time allows.
void wait_counts_read(struct wait_counts *counts, bool all, struct text *notes);

static inline bool wait_counts_are_due(const struct wait_counts *counts)
{
	return counts->next < counts->queue.count;
}
