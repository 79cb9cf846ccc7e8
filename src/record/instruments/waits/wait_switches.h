// Follows a thread through its SWITCH records, and corrects what they say by the kernel's own counts.
//
// The records do not tell when a thread was woken, and some may be lost. The counts have its whole time running and
// runnable, but not when that was. So waits are kept until the next counts, which are shared among them.
//
// Time in the queue is shared evenly among the sleeps since the last counts, but a sleep that ran out keeps the length
// that it asked for. Counts vanish with a thread, so its last sleeps are taken to be like those before.
#pragma once

#include "record/instruments/waits/wait_books.h"
#include "record/instruments/waits/wait_notes.h"

void switches_take_leaving(struct books *books, struct account *account, const struct wait_note *note);
void switches_take_return(struct books *books, struct account *account);
void switches_take_counts(struct books *books, struct account *account, const struct wait_note *note);

/// Takes the counts as those from which the thread starts.
void switches_set_base(struct account *account, const struct wait_note *note);

/// For a thread that has ended before its last counts could be read: takes its wake-ups to have been like those before.
void switches_estimate(struct books *books, struct account *account);

/// Enters the waits that are kept as they are.
void switches_give_up(struct books *books, struct account *account);
