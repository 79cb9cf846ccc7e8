// The names of a wait's cause. They are as the recording has them, so print them with text_name().
#pragma once

#include "stream/window.h"

/// What a reader wants to know of waits. A recording that cannot tell gets a note.
enum wait_need {
	NEEDS_WAKERS = 1 << 0,
	NEEDS_OBJECTS = 1 << 1,
	/// Fills in the `lengths` of a sample's terms.
	NEEDS_LENGTHS = 1 << 2,
};

/// Fails if the recording holds no waits.
MUST_USE struct stint_error *require_waits(const struct recording *recording);

/// UNTOLD is of enum wait_need.
void note_untold_causes(const struct recording *recording, unsigned untold);

/// The cause of a sample if it tells the waker, or else NULL.
static inline const struct wait_cause *window_woken(const struct window *window, const struct observation *seen)
{
	const struct wait_cause *cause = window_cause(window, seen);
	return cause && cause->waker.kind != WAKER_UNKNOWN ? cause : NULL;
}

/// The task in whose space the waker's frames are.
struct task waker_task(const struct window *window, const struct observation *seen, const struct waker *waker);

/// False, with nothing appended, if that part of the sample's cause is unknown.
typedef bool cause_namer(struct text *out, const struct window *window, const struct observation *seen);

/// A thread's name, "timer", or "interrupt" and its name.
cause_namer text_waker;

/// With N for each number, so that the threads of a pool have one name.
void text_name_pattern(struct text *out, const char *name);

/// A path, a peer, "pipe:[7]", "lock NAME", "child 12 (cc1)" and so on.
cause_namer text_wait_object;

/// An address of data in the sample's process. Only code need have been recorded as mapped.
struct data_place {
	/// NULL if no mapping explains it.
	struct binary *binary;
	const struct symbol *symbol;
	/// From the start of the symbol, or else of the file.
	uint64_t offset;
};

struct data_place window_data_place(const struct window *window, const struct observation *seen, uint64_t address);

/// By its symbol, else by its file, else by its address.
void text_lock(struct text *out, const struct window *window, const struct observation *seen, uint64_t address);
