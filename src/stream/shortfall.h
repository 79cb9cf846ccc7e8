// The account of what kept an answer from being whole, and the one place that tells the user of it.
#pragma once

#include "base/set.h"
#include "binary/binary.h"
#include "machine/stack_ends.h"
#include "perfdata/records.h"
#include "stream/census.h"

struct binary_use {
	struct use_key {
		/// NULL stands for addresses outside every mapping.
		struct binary *binary;
		/// The event whose table it is in, or NULL where there is but one.
		const char *event;
		/// Of enum use_kind.
		uint64_t kind;
	} key;
	/// In the unit of the table beside the note. Where there is none, each sample weighs 1.
	uint64_t weight, unnamed;
	bool gave_names;
};

enum use_kind {
	USE_SHOWN,
	/// At an address of a virtual machine that no mapping covers.
	USE_IN_GUEST,
	/// The table does not show it, but its shares are of that too.
	USE_HIDDEN,
};

enum missing {
	MISSING_LOST = 1 << 0,
	MISSING_THROTTLED = 1 << 1,
	MISSING_DAMAGED = 1 << 2,
	MISSING_CALLERS = 1 << 3,
	/// Also the names that are in doubt.
	MISSING_NAMES = 1 << 4,
	MISSING_ANYTHING = (1 << 5) - 1,
};

/// A zeroed one is empty. Each walker keeps its own, and the stream their sum.
struct shortfall {
	SET(struct binary_use) uses;
	/// The one that was counted last, + 1.
	size_t latest;
	uint64_t damaged;
	struct stack_ends stacks;
	/// Of enum missing: what has been told, since a note cannot be taken back.
	unsigned told;
};

/// Makes KEY's the latest.
MUST_USE struct stint_error *shortfall_meet(struct shortfall *shortfall, struct use_key key);

/// The key of a leaf that was seen in a PERF_RECORD_MISC_* mode.
static inline struct use_key use_of_leaf(struct binary *binary, uint16_t mode, const char *event)
{
	return (struct use_key){ binary, event, !binary && is_guest_mode(mode) ? USE_IN_GUEST : USE_SHOWN };
}

MUST_USE static inline struct stint_error *shortfall_weigh(struct shortfall *shortfall, struct use_key key, bool named,
							   uint64_t weight)
{
	const struct use_key *latest = shortfall->latest ? &shortfall->uses.items[shortfall->latest - 1].key : NULL;
	if (!latest || latest->binary != key.binary || latest->event != key.event || latest->kind != key.kind)
		TRY(shortfall_meet(shortfall, key));
	struct binary_use *use = &shortfall->uses.items[shortfall->latest - 1];
	use->weight += weight;
	use->unnamed += named ? 0 : weight;
	use->gave_names |= named;
	return NULL;
}

MUST_USE struct stint_error *shortfall_merge(struct shortfall *into, const struct shortfall *from);

/// Tells of each of these KINDS, of enum missing, with its cause and its cure. No kind is told twice.
MUST_USE struct stint_error *shortfall_note(struct shortfall *shortfall, const struct census *census, unsigned kinds,
					    const struct notes *notes);

void shortfall_release(struct shortfall *shortfall);
