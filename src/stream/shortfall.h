// What kept an answer from being whole: samples that were damaged, or got no name, or a name that is in doubt.
#pragma once

#include "base/set.h"
#include "binary/binary.h"
#include "machine/stack_ends.h"
#include "perfdata/records.h"

struct binary_use {
	/// NULL stands for addresses outside every mapping.
	struct binary *key;
	uint64_t samples, unnamed;
};

/// A zeroed one is empty. Each worker keeps its own.
struct shortfall {
	SET(struct binary_use) binaries;
	/// The one that was counted last, + 1.
	size_t latest;
	uint64_t damaged;
	/// Taken in a virtual machine, and so among the unnamed.
	uint64_t in_guests;
	struct stack_ends stacks;
};

/// Makes BINARY the latest.
MUST_USE struct stint_error *shortfall_meet(struct shortfall *shortfall, struct binary *binary);

/// Counts samples by the place of their leaf, which was seen in a PERF_RECORD_MISC_* mode.
MUST_USE static inline struct stint_error *shortfall_count(struct shortfall *shortfall, struct binary *binary,
							   uint16_t mode, bool named, uint64_t samples)
{
	if (UNLIKELY(!binary && is_guest_mode(mode))) {
		shortfall->in_guests += samples;
		return NULL;
	}
	if (!shortfall->latest || shortfall->binaries.items[shortfall->latest - 1].key != binary)
		TRY(shortfall_meet(shortfall, binary));
	struct binary_use *use = &shortfall->binaries.items[shortfall->latest - 1];
	use->samples += samples;
	use->unnamed += named ? 0 : samples;
	return NULL;
}

MUST_USE struct stint_error *shortfall_merge(struct shortfall *into, const struct shortfall *from);

/// Says which files lack names, why, and what would cure it, if over 1% of samples have none.
MUST_USE struct stint_error *shortfall_note(const struct shortfall *shortfall, const struct notes *notes);

void shortfall_release(struct shortfall *shortfall);
