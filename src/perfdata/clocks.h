// The records that relate the processor's cycle counter to other clocks.
#pragma once

#include "base/text.h"
#include "perfdata/records.h"

/// Between the cycle counter and the kernel's own clock, as a TIME_CONV record has it.
struct cycle_clock {
	uint64_t shift, multiplier, zero;
};

/// False, and OUT is left alone, if the kernel did not offer a conversion.
bool decode_cycle_clock(const uint8_t *record, struct cycle_clock *out);

static inline uint64_t cycles_to_time(const struct cycle_clock *clock, uint64_t cycles)
{
	return clock->zero + (cycles >> clock->shift) * clock->multiplier +
	       ((cycles & (BIT(clock->shift) - 1)) * clock->multiplier >> clock->shift);
}

static inline uint64_t time_to_cycles(const struct cycle_clock *clock, uint64_t time)
{
	uint64_t since = time - clock->zero;
	return (since / clock->multiplier << clock->shift) +
	       (since % clock->multiplier << clock->shift) / clock->multiplier;
}

/// A guest's cycle counter is the host's, times ratio / 2^fraction_bits, plus the offset. These four words follow
/// GUEST_CYCLES_MAGIC in a RECORD_EVENT_TYPE. A later record replaces an earlier one of the same pid.
struct guest_cycles {
	uint64_t machine_pid, offset, ratio, fraction_bits;
};

/// "stintgc1"
#define GUEST_CYCLES_MAGIC 0x316367746e697473ULL

/// Also false for a record of another kind.
MUST_USE bool decode_guest_cycles(const uint8_t *record, struct guest_cycles *out);
void encode_guest_cycles(struct text *out, const struct guest_cycles *cycles);
