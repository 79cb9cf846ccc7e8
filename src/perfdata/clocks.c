#include "perfdata/clocks.h"

#include "perfdata/encode.h"

bool decode_cycle_clock(const uint8_t *record, struct cycle_clock *out)
{
	struct cursor body = record_body(record);
	struct cycle_clock clock = { .shift = cursor_u64(&body) };
	clock.multiplier = cursor_u64(&body);
	clock.zero = cursor_u64(&body);
	if (body.overrun || clock.shift >= 64 || !clock.multiplier)
		return false;
	// Old records end here, and were written only if there was a conversion.
	cursor_take(&body, 2, sizeof(uint64_t));
	if (!cursor_u8(&body) && !body.overrun)
		return false;
	*out = clock;
	return true;
}

bool decode_guest_cycles(const uint8_t *record, struct guest_cycles *out)
{
	struct cursor body = record_body(record);
	if (record_type(record) != RECORD_EVENT_TYPE || cursor_u64(&body) != GUEST_CYCLES_MAGIC)
		return false;
	out->machine_pid = cursor_u64(&body);
	out->offset = cursor_u64(&body);
	out->ratio = cursor_u64(&body);
	out->fraction_bits = cursor_u64(&body);
	return !body.overrun && out->ratio && out->fraction_bits < 64;
}

void encode_guest_cycles(struct text *out, const struct guest_cycles *cycles)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, GUEST_CYCLES_MAGIC);
	text_bytes(out, cycles, sizeof(*cycles));
	encode_ignored_record_end(out, start);
}
