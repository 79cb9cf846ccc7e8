// What the means of seeing waits tell the ledger. Notes travel among the kernel's records, so that they stay in step
// with the stacks that are being unwound, and they never reach the file.
#pragma once

#include "perfdata/encode.h"
#include "record/instruments/waits/wait_details.h"

/// No file has a record of this type.
#define RECORD_WAIT_NOTE 0x10000

enum wait_note_kind {
	/// The rings were drained up to this time.
	WAIT_NOTE_DRAINED,
	/// Waits count from now on, or no longer.
	WAIT_NOTE_ON,
	WAIT_NOTE_OFF,
	/// Write the sums and running times so far.
	WAIT_NOTE_TICK,
	/// The file ends. Every earlier record is in this round at the latest.
	WAIT_NOTE_CUT,
	/// A process has mapped code over `length` bytes from `address`.
	WAIT_NOTE_MAPPED,

	/// The rest is about one thread. It was there before us, and /proc showed it in this `state` a moment later.
	WAIT_NOTE_FOUND,
	WAIT_NOTE_FOUND_IN_KERNEL,

	/// From BPF. Each general note comes with one of these for every wait that is under way, at the very same time.
	/// It left the CPU `since` then, and was blocked and then runnable for so long. Without a chain, it keeps the
	/// stack that it has. A `count` of 0 says that it began before we came.
	WAIT_NOTE_WAITING,
	/// Likewise, for `count` waits that have ended between `since` and this time.
	WAIT_NOTE_WAITED,
	/// The last wait of the note that comes next had the length `blocked_ns`, and its system call blocks again.
	WAIT_NOTE_GOES_ON,
	/// So much of its time, in all its life, was blocked and runnable without a note.
	WAIT_NOTE_UNTOLD,
	/// It has left the CPU for good.
	WAIT_NOTE_DIED,

	/// What the kernel has counted in all its life, as read from `since` until this time: its time running and
	/// runnable, and in `count` how often it came to a CPU. Its `state` is STATE_BLOCKED only if /proc showed that.
	WAIT_NOTE_COUNTED,
	/// It has ended at some time since the last that was heard of it.
	WAIT_NOTE_GONE,

	/// Its cause holds for the wait that was under way from `since` until this time, if one was. It adds to what is
	/// known of that. From the poller, its `count` is an enum wait_ending, which has this `subject`.
	WAIT_NOTE_CAUSE,
	/// Its standard output is the pipe `subject`, or none.
	WAIT_NOTE_OUTPUT,
	/// If it blocks as it now leaves the CPU, that is on the object of the kind `count` and the number `subject`.
	WAIT_NOTE_CALLED,

	/// Its cause is the waker of a thread that is blocked, or is about to leave the CPU for that.
	WAIT_NOTE_WOKEN,

	/// The ledger makes these of the kernel's records. A stack comes just before its thread leaves the CPU.
	WAIT_NOTE_STACK,
	WAIT_NOTE_LEFT,
	WAIT_NOTE_RETURNED,
	/// This stack was read from outside, from `since` until this time.
	WAIT_NOTE_POLLED,
	WAIT_NOTE_BORN,
	WAIT_NOTE_RENAMED,
	WAIT_NOTE_EXECUTED,
	WAIT_NOTE_ENDED,
};

struct wait_note {
	uint64_t time;
	enum wait_note_kind kind;
	enum thread_state state;
	int32_t pid, tid, cpu;
	union {
		uint32_t count;
		int32_t parent_tid;
	};
	union {
		uint64_t since, address;
	};
	union {
		uint64_t blocked_ns, running_ns, length, subject;
	};
	uint64_t runnable_ns, cgroup;
};

static inline void encode_detailed_note(struct text *out, const struct wait_note *note,
					const struct wait_details *details)
{
	size_t start = encode_record_begin(out, RECORD_WAIT_NOTE, 0);
	text_bytes(out, note, sizeof(*note));
	wait_details_pack(out, details);
	encode_record_end(out, start);
}

/// CHAIN has user frames alone, from the leaf, and no marker.
static inline void encode_wait_note(struct text *out, const struct wait_note *note, struct words chain)
{
	encode_detailed_note(out, note, &(struct wait_details){ chain });
}
