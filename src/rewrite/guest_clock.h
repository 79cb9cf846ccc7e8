// Moves a guest's times to its host's clock, by the best means that the two recordings offer.
//
// In order: the TSC, less the offset and over the scale, if both have a conversion; the same in nanoseconds, if neither
// has and an offset is given; the time of day. An unknown offset is 0, with a warning, or with an error if the
// recordings then miss each other by over a second. One offset serves a guest: its first VCPU's, as last seen.
#pragma once

#include "perfdata/clocks.h"
#include "rewrite/guest_request.h"

/// What one recording knows of its clock.
struct recorded_clock {
	const struct recording *recording;
	/// Its multiplier is 0 if there is none.
	struct cycle_clock cycles;
};

struct guest_clock {
	/// Unless both are zeroed, the offset and the scale apply to cycles. Otherwise to nanoseconds.
	struct cycle_clock guest, host;
	uint64_t offset;
	long double scale;
	/// Nothing told the offset, so it is taken to be 0.
	bool is_guessed;
};

/// STORED is what the host's recorder saw, if its ratio is not 0.
MUST_USE struct stint_error *guest_clock_choose(const struct guest_request *request, const struct guest_cycles *stored,
						struct recorded_clock host, struct recorded_clock guest,
						struct guest_clock *clock);

/// 0, which means no time, stays 0. No other time becomes 0.
uint64_t guest_clock_to_host(const struct guest_clock *clock, uint64_t time);
