// What the means of seeing waits tell the ledger. Notes travel among the kernel's records, so that they stay in step
// with the stacks that are being unwound, and they never reach the file.
#pragma once

#include "perfdata/encode.h"
#include "perfdata/waits.h"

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

	/// The rest is about one thread. It was there before us, and /proc showed it in this `state` a moment later.
	WAIT_NOTE_FOUND,
	WAIT_NOTE_FOUND_IN_KERNEL,
	/// It has been in this `state` `since` then. Without a chain, it keeps the stack that it has.
	WAIT_NOTE_WAITING,
	/// It has a CPU again.
	WAIT_NOTE_RETURNED,
	/// It has ended `count` waits of `nanoseconds` in all, the last of them at this time.
	WAIT_NOTE_SUMMED,

	/// The ledger makes these of the kernel's records. A stack comes just before its thread leaves the CPU.
	WAIT_NOTE_STACK,
	WAIT_NOTE_LEFT,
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
		uint64_t since, nanoseconds;
	};
	uint64_t cgroup;
};

/// CHAIN has user frames alone, from the leaf, and no marker.
static inline void encode_wait_note(struct text *out, const struct wait_note *note, struct words chain)
{
	size_t start = encode_record_begin(out, RECORD_WAIT_NOTE, 0);
	text_bytes(out, note, sizeof(*note));
	text_bytes(out, chain.bytes, chain.count * sizeof(uint64_t));
	encode_record_end(out, start);
}
