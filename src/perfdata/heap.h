// How a recording holds the heap.
//
// Each sampled allocation is a sample of HEAP_EVENT_NAME. Its period is the bytes that it stands for, its weight the
// size of the block, and its address the block's. No two have one time, so that time names the block. The rest is in
// stint's own records, which travel as RECORD_EVENT_TYPE and are made of 64-bit words.
#pragma once

#include "base/notes.h"
#include "base/text.h"

#define HEAP_EVENT_NAME "heap-allocated"

/// "stinthr1", "stinths1" and "stinthc1"
#define HEAP_RELEASE_MAGIC 0x317268746e697473ULL
#define HEAP_SIZE_MAGIC 0x317368746e697473ULL
#define HEAP_CAVEAT_MAGIC 0x316368746e697473ULL

/// Some of a sample's bytes are no longer held: all, unless a mapping lost a part.
struct heap_release {
	uint64_t time;
	/// The time of the sample.
	uint64_t block;
	uint64_t bytes;
	/// They were never freed, but their process exited or began another program.
	uint64_t is_by_end;
};

/// Of all processes together.
struct heap_size {
	uint64_t time, held;
	/// The greatest since the last of these: what was held, and what was seen to be resident.
	uint64_t most, resident;
	/// So far: the variance of the estimate of what was allocated, over that estimate.
	uint64_t grain;
};

enum heap_caveat_kind {
	CAVEAT_STATIC,
	CAVEAT_NOT_LOADED,
	CAVEAT_OWN_MALLOC,
	CAVEAT_GO,
	CAVEAT_JVM,
	CAVEAT_ATTACHED,
	CAVEAT_LOST_ALLOCATIONS,
	CAVEAT_LOST_FREES,
	CAVEAT_NO_MALLOC,
	CAVEAT_KINDS,
};

/// Something that the recording does not show.
struct heap_caveat {
	/// Of programs, of which this is the first; or of what was lost.
	uint64_t count;
	char program[64];
};

/// What the records so far say of the whole. A zeroed one is empty.
struct heap_facts {
	/// In the order of time. They come ever further apart, so a day has some thousands.
	VECTOR(struct heap_size) sizes;
	struct heap_caveat caveats[CAVEAT_KINDS];
	/// As in struct heap_size, for the view that was read. A sample of so many bytes would be as uncertain. After a
	/// view it is 0 only if no allocation was seen.
	uint64_t grain;
};

void encode_heap_release(struct text *out, const struct heap_release *release);
MUST_USE bool decode_heap_release(const uint8_t *record, struct heap_release *out);
void encode_heap_size(struct text *out, const struct heap_size *size);
MUST_USE bool decode_heap_size(const uint8_t *record, struct heap_size *out);
/// It replaces any earlier one of its kind.
void encode_heap_caveat(struct text *out, enum heap_caveat_kind kind, const struct heap_caveat *caveat);

/// Takes any RECORD_EVENT_TYPE. False if there is no memory.
MUST_USE bool heap_facts_absorb(struct heap_facts *facts, const uint8_t *record);

void note_heap_caveats(const struct heap_caveat *caveats, const struct notes *notes);

static inline bool heap_has_losses(const struct heap_facts *facts)
{
	return facts->caveats[CAVEAT_LOST_ALLOCATIONS].count || facts->caveats[CAVEAT_LOST_FREES].count;
}
