// Keeps wakers' frames from being named wrongly.
//
// Readers look them up in the waker's process as that is at the time of the wait's sample. So a wait is written before
// that process execs, or maps other code over the frames. Where it is too late for that, the frames are left out.
//
// They also end in [truncated] if there was no room for them, or the woken thread has had no CPU for 1.5 s.
#pragma once

#include "record/instruments/waits/wait_books.h"

/// The length of a change to all of user space.
#define ALL_USER_CODE BIT(56)

/// Notes a change at the present time. True if a sum may have frames in it.
bool wakers_see_change(struct books *books, const struct remapping *change);

/// All sums have been written.
void wakers_start_afresh(struct books *books);

/// Readies a wait's waker to be written. Gives the latest time that its sample may have, or 0 if it can be summed.
uint64_t wakers_admit(struct books *books, struct wait *wait);
