// Charges the waits for a lock to whoever held it meanwhile.
//
// In a convoy, most waits are ended by the one before in the queue, who had the lock for no time at all. So the time
// from one release to the next is the later releaser's, once for each thread that was waiting then.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define NO_HOLDER UINT32_MAX

struct timed_wait {
	uint32_t lock;
	/// The number of whoever ended it, or NO_HOLDER, as after a timeout.
	uint32_t holder;
	uint64_t start, end;
};

struct timed_waits {
	VECTOR_OF(struct timed_wait);
};

/// Adds to the nanoseconds of each holder, and reorders WAITS. What follows a lock's last release is nobody's.
MUST_USE struct stint_error *charge_tenures(struct timed_waits *waits, uint64_t *held_up_ns);
