// When the samples of a round were taken, by monotonic_ns(): to know whether a read of memory is older or newer.
#pragma once

#include <stdint.h>

struct round_time {
	uint64_t earliest, latest;
};
