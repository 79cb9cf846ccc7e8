// The kernel does not know what a futex is for, but the names of its waiters' functions tell.
#pragma once

#include "base/words.h"

bool speaks_of_lock(const char *function);

/// Its waiters have nothing to do: a condition variable, a barrier, a parked or a joining thread.
bool speaks_of_condition(const char *function);

/// Both locks and queues are made of those.
bool speaks_of_semaphore(const char *function);

/// Whether NAME has one of the WORDS, which end with NULL. A word may be in any case, and stands between underscores,
/// signs or changes of case: `lock` is in LockAcquire, but not in clock.
bool has_any_word(const char *name, const char *const *words);

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
