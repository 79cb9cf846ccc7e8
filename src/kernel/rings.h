// The ring buffers through which the kernel hands over records: one for each CPU, or for each thread if the events
// are on any CPU, and for each direction of writing. Each ring belongs to one thread of ours at a time.
#pragma once

#include "kernel/counters.h"

#include <stdatomic.h>

struct ring {
	struct ring_key {
		/// One of the two is -1.
		int32_t cpu, tid;
		/// Nonzero if the kernel writes it backward, over the oldest records, and never waits for us.
		uint32_t overwrites;
		enum ring_use {
			RING_SHARED,
			/// For events that have their own.
			RING_APART,
			/// For the records of the tracker alone, so that no flood of samples can crowd those out.
			RING_SIDE_BAND,
		} use;
	} key;
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	size_t size;
	/// How far it has been read.
	uint64_t position;
	/// It has been found so full that a record may not have fitted.
	bool filled;
	/// An event that writes to it asks for mappings, or for switches.
	bool has_mappings, has_switches;
	/// The descriptors that write to it, which it does not own. The first one maps it.
	VECTOR(int) fds;
	/// How many of them, from the first on, are known to have hung up.
	atomic_size_t hung_up;
};

struct rings {
	SET_OF(struct ring);
	/// None is a RING_SIDE_BAND: there is but one event, or no locked memory was left.
	bool shares_side_band;
};

/// Gives every descriptor that can write records a ring. BYTES, a power of two, is the size of each; 0 chooses one that
/// suits the events and fits the limit on locked memory. After an error too, RINGS must be released.
MUST_USE struct stint_error *rings_map(const struct counters *counters, size_t bytes, const struct notes *notes,
				       struct rings *rings);
void rings_release(struct rings *rings);

/// How many bytes of rings the limit on locked memory allows each CPU, or UINT64_MAX.
uint64_t rings_room_on_a_cpu(void);

/// Whether the limit on locked memory lets each CPU have a ring for the side band beside one of the usual size.
bool rings_have_room_for_side_band(void);

/// NULL if the descriptor has none.
const struct ring *rings_find(const struct rings *rings, const struct counter *counter,
			      const struct descriptor *descriptor);

/// Whether every task that could write to a ring has ended.
bool rings_have_hung_up(const struct rings *rings);

/// For a ring that stands alone. A failure leaves errno for the caller.
MUST_USE bool ring_map(struct ring *ring, int fd, size_t bytes);
void ring_unmap(struct ring *ring);

/// The descriptor to poll, or -1 once all have hung up. After POLLHUP add one to `hung_up`.
static inline int ring_fd(const struct ring *ring)
{
	return ring->hung_up < ring->fds.count ? ring->fds.items[ring->hung_up] : -1;
}

/// Appends whole records that have not been taken yet, oldest first, and gives their room back to the kernel. It stops
/// near MOST bytes, except in a ring that overwrites.
void ring_take(struct ring *ring, size_t most, struct text *out);

/// Whether a ring that does not overwrite can have been too full for the record of a mapping, at any time since its
/// position was START. Ask after draining it: the reader may have lost the CPU in the middle of that.
bool ring_may_have_filled(const struct ring *ring, uint64_t start);

/// Of a ring that does not overwrite.
uint64_t ring_unread_bytes(const struct ring *ring);

/// The next record of a ring that does not overwrite, or NULL. It is where it lies, or in SPARE if it wraps around.
const uint8_t *ring_peek(const struct ring *ring, struct text *spare);

/// Gives the room of that record back to the kernel.
void ring_skip(struct ring *ring, const uint8_t *record);

/// What the clock of an event with this attr shows now, or 0 if that cannot be found out.
uint64_t event_clock_now(const struct perf_event_attr *attr);

/// Whether all that it can lose is mappings, names and tasks, so that no count is the lower for it.
static inline bool ring_loses_no_counts(const struct ring *ring)
{
	return ring && ring->key.use == RING_SIDE_BAND && !ring->has_switches;
}
