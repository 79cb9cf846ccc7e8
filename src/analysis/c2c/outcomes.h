// What became of an access to memory, as its data_src word tells.
#pragma once

#include "base/macros.h"

enum outcome {
	ACCESS_ANY,
	ACCESS_LOCKED,
	ACCESS_BLOCKED_BY_DATA,
	ACCESS_BLOCKED_BY_ADDRESS,
	/// Its code or data is in no mapping.
	ACCESS_UNMAPPED,
	/// Neither a load nor a store.
	ACCESS_OTHER,

	LOAD_ANY,
	LOAD_NO_ADDRESS,
	LOAD_MISS,
	/// A load has at most one of these, up to the remote DRAM.
	LOAD_UNCACHED,
	LOAD_IO,
	LOAD_FILL_BUFFER,
	LOAD_L1,
	LOAD_L2,
	LOAD_LAST_LEVEL,
	/// HITM: another core's cache had the line, and had modified it.
	LOAD_LOCAL_HITM,
	LOAD_REMOTE_HITM,
	LOAD_REMOTE_CACHE,
	LOAD_LOCAL_DRAM,
	LOAD_REMOTE_DRAM,
	/// Of those from DRAM.
	LOAD_EXCLUSIVE,
	LOAD_SHARED,
	/// Another core's cache had the line, in a state that the CPU does not tell.
	LOAD_LOCAL_PEER,
	LOAD_REMOTE_PEER,

	STORE_ANY,
	STORE_NO_ADDRESS,
	STORE_UNCACHED,
	STORE_L1_HIT,
	STORE_L1_MISS,
	STORE_NO_LEVEL,
	OUTCOME_COUNT
};

/// Sets of them.
#define HITM_OUTCOMES (BIT(LOAD_LOCAL_HITM) | BIT(LOAD_REMOTE_HITM))
#define PEER_OUTCOMES (BIT(LOAD_LOCAL_PEER) | BIT(LOAD_REMOTE_PEER))

/// A bit for each that holds, but for ACCESS_UNMAPPED.
uint32_t outcomes_of(uint64_t source, bool has_address);

struct outcome_counts {
	uint64_t of[OUTCOME_COUNT];
};

static inline void outcome_counts_add(struct outcome_counts *counts, uint32_t outcomes, uint64_t samples)
{
	for (; outcomes; outcomes &= outcomes - 1)
		counts->of[__builtin_ctz(outcomes)] += samples;
}

static inline uint64_t outcome_sum(const struct outcome_counts *counts, uint32_t outcomes)
{
	uint64_t sum = 0;
	for (; outcomes; outcomes &= outcomes - 1)
		sum += counts->of[__builtin_ctz(outcomes)];
	return sum;
}
