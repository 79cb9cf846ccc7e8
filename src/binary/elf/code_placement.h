// What a mapping shows of the layout of the file that ran. A build id does not settle that: patchelf, strip and objcopy
// keep it, and may move the code within the file.
#pragma once

#include <stdint.h>

/// Programs that must be loaded where they were linked lie below this, and the others seldom do.
#define FIXED_ADDRESS_LIMIT (1ULL << 30)

/// A zeroed one shows nothing.
struct code_placement {
	/// 0 unless it is below FIXED_ADDRESS_LIMIT.
	uint64_t address;
	uint64_t offset;
	/// 0 unless the mapping is executable.
	uint64_t length;
};

/// Mappings that differ in this may be of different layouts.
static inline uint64_t placement_bias(const struct code_placement *placement)
{
	return placement->address ? placement->address - placement->offset : 0;
}
