#include "analysis/c2c/outcomes.h"

#include <linux/perf_event.h>

enum {
	ANY_LEVEL = (PERF_MEM_LVL_UNC << 1) - PERF_MEM_LVL_L1,
	REMOTE_RAM = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2,
	REMOTE_CACHE = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
	LEVEL_NUMBER_UNCACHED = 8,
	LEVEL_NUMBERS = 16
};

/// The kernel has an old form, with a bit for each level, and a new one, with a number. It may give either or both.
static unsigned level_bits(uint64_t source)
{
	static const uint16_t local[LEVEL_NUMBERS] = {
		[PERF_MEM_LVLNUM_L1] = PERF_MEM_LVL_L1,	       [PERF_MEM_LVLNUM_L2] = PERF_MEM_LVL_L2,
		[PERF_MEM_LVLNUM_L3] = PERF_MEM_LVL_L3,	       [PERF_MEM_LVLNUM_L4] = PERF_MEM_LVL_L3,
		[PERF_MEM_LVLNUM_ANY_CACHE] = PERF_MEM_LVL_L3, [PERF_MEM_LVLNUM_LFB] = PERF_MEM_LVL_LFB,
		[PERF_MEM_LVLNUM_RAM] = PERF_MEM_LVL_LOC_RAM,  [PERF_MEM_LVLNUM_PMEM] = PERF_MEM_LVL_LOC_RAM,
		[PERF_MEM_LVLNUM_CXL] = PERF_MEM_LVL_LOC_RAM,  [PERF_MEM_LVLNUM_IO] = PERF_MEM_LVL_IO,
		[LEVEL_NUMBER_UNCACHED] = PERF_MEM_LVL_UNC,
	};
	unsigned bits = source >> PERF_MEM_LVL_SHIFT & ((PERF_MEM_LVL_UNC << 1) - 1);
	unsigned level = local[source >> PERF_MEM_LVLNUM_SHIFT & (LEVEL_NUMBERS - 1)];
	if (bits & ANY_LEVEL || !level)
		return bits;
	if (source >> PERF_MEM_REMOTE_SHIFT & 1 && level < PERF_MEM_LVL_IO)
		level = level == PERF_MEM_LVL_LOC_RAM ? PERF_MEM_LVL_REM_RAM1 : PERF_MEM_LVL_REM_CCE1;
	return level | (bits & PERF_MEM_LVL_MISS ?: PERF_MEM_LVL_HIT);
}

static uint32_t bit_if(bool holds, enum outcome outcome)
{
	return (uint32_t)holds << outcome;
}

static uint32_t outcomes_of_load(uint64_t source)
{
	unsigned level = level_bits(source), snoop = source >> PERF_MEM_SNOOP_SHIFT;
	bool modified = snoop & PERF_MEM_SNOOP_HITM, by_peer = source >> PERF_MEM_SNOOPX_SHIFT & PERF_MEM_SNOOPX_PEER;
	uint32_t miss = bit_if(level & PERF_MEM_LVL_MISS, LOAD_MISS);
	if (level & REMOTE_CACHE && modified)
		return miss | BIT(LOAD_REMOTE_HITM);
	if (!(level & PERF_MEM_LVL_HIT))
		return miss;
	if (level & REMOTE_CACHE)
		return BIT(LOAD_REMOTE_CACHE) | bit_if(by_peer, LOAD_REMOTE_PEER);
	if (level & (PERF_MEM_LVL_LOC_RAM | REMOTE_RAM))
		return BIT(level & REMOTE_RAM ? LOAD_REMOTE_DRAM : LOAD_LOCAL_DRAM) |
		       BIT(snoop & PERF_MEM_SNOOP_HIT ? LOAD_SHARED : LOAD_EXCLUSIVE);
	if (level & (PERF_MEM_LVL_L2 | PERF_MEM_LVL_L3))
		return modified ? BIT(LOAD_LOCAL_HITM)
				: BIT(level & PERF_MEM_LVL_L3 ? LOAD_LAST_LEVEL : LOAD_L2) |
					  bit_if(by_peer, LOAD_LOCAL_PEER);
	return level & PERF_MEM_LVL_LFB	 ? BIT(LOAD_FILL_BUFFER)
	       : level & PERF_MEM_LVL_L1 ? BIT(LOAD_L1)
	       : level & PERF_MEM_LVL_IO ? BIT(LOAD_IO)
					 : bit_if(level & PERF_MEM_LVL_UNC, LOAD_UNCACHED);
}

static uint32_t outcomes_of_store(uint64_t source)
{
	unsigned level = level_bits(source);
	bool hit = level & PERF_MEM_LVL_HIT, in_l1 = level & PERF_MEM_LVL_L1;
	return bit_if(hit && level & PERF_MEM_LVL_UNC, STORE_UNCACHED) | bit_if(hit && in_l1, STORE_L1_HIT) |
	       bit_if(level & PERF_MEM_LVL_MISS && in_l1, STORE_L1_MISS) |
	       bit_if(level & PERF_MEM_LVL_NA, STORE_NO_LEVEL);
}

uint32_t outcomes_of(uint64_t source, bool has_address)
{
	unsigned blocked = source >> PERF_MEM_BLK_SHIFT;
	uint32_t outcomes = BIT(ACCESS_ANY) |
			    bit_if(source >> PERF_MEM_LOCK_SHIFT & PERF_MEM_LOCK_LOCKED, ACCESS_LOCKED) |
			    bit_if(blocked & PERF_MEM_BLK_DATA, ACCESS_BLOCKED_BY_DATA) |
			    bit_if(blocked & PERF_MEM_BLK_ADDR, ACCESS_BLOCKED_BY_ADDRESS);
	if (source & PERF_MEM_OP_LOAD)
		return outcomes | BIT(LOAD_ANY) | (has_address ? outcomes_of_load(source) : BIT(LOAD_NO_ADDRESS));
	if (source & PERF_MEM_OP_STORE)
		return outcomes | BIT(STORE_ANY) | (has_address ? outcomes_of_store(source) : BIT(STORE_NO_ADDRESS));
	return outcomes | BIT(ACCESS_OTHER);
}
