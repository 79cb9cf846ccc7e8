// With --threads and a backlog, a ring's own thread only moves records out of the kernel's way, with their copies of
// stacks shortened. The draining thread takes them over in its next pass, and then empties the ring itself. So a pass
// still gets all that came before it, and never waits for another thread to be scheduled.
#pragma once

#include "kernel/rings.h"
#include "record/backlog.h"

#include <pthread.h>

enum {
	/// Several times in a round, so that little is left for the draining thread.
	STAGING_INTERVAL_MS = ROUND_MS / 4
};

struct staging {
	/// Guards the rest, and the ring.
	pthread_mutex_t lock;
	struct ring *ring;
	const struct backlog *backlog;
	struct parcel parcel;
	struct text spare;
	/// A semaphore of the whole crew, which the draining thread polls in place of the ring. It has one from this
	/// staging while `is_calling`.
	int call_fd;
	bool is_calling;
};

/// NULL if there is no memory.
struct staging *staging_new(struct ring *ring, const struct backlog *backlog, int call_fd);
void staging_free(struct staging *staging);

/// Moves records from the ring to the parcel, and calls for a pass if that is half as large as the ring. Once it is as
/// large they stay, and the kernel counts what it loses.
MUST_USE struct stint_error *staging_fill(struct staging *staging);

/// For the draining thread, which holds the lock and takes the parcel.
void staging_end_call(struct staging *staging);
