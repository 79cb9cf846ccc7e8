// Tells the waits for the GIL from those for other locks, and gives each the thread that held it.
//
// A waiter gives up every 5 ms, so most such waits are ended by a timer, or by nobody that a plain user may know. The
// holder is what kept them waiting, and so it becomes their waker, with its latest stack.
#pragma once

#include "record/instruments/python/watched.h"
#include "record/layouts.h"

/// Notes what a stack that was read at TIME says of the GIL. False if there is no memory.
MUST_USE bool gil_see_stack(struct watched_python_thread *thread, const struct python_stack *stack, uint64_t time);

/// Appends a round's records to OUT, with the notes of such waits rewritten.
MUST_USE struct stint_error *gil_rewrite_round(struct watched_pythons *pythons, const struct event_layouts *layouts,
					       const struct text *records, struct text *out);
