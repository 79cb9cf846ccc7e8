#include "rewrite/guest_clock.h"

#include "perfdata/features.h"

/// How far a recording's clock is ahead of the time of day. False if it does not say.
static bool lead_over_day(const struct recording *recording, uint64_t *lead)
{
	struct cursor body = feature_body(recording, FEATURE_CLOCK_DATA);
	cursor_take(&body, 2, sizeof(uint32_t)); // The version, and which clock it is.
	uint64_t day = cursor_u64(&body);
	*lead = cursor_u64(&body) - day;
	return !body.overrun;
}

static bool counts_cycles(struct recorded_clock clock)
{
	return clock.cycles.multiplier && !clock.recording->events.items->attr.use_clockid;
}

struct stint_error *guest_clock_choose(const struct guest_request *request, const struct guest_cycles *stored,
				       struct recorded_clock host, struct recorded_clock guest,
				       struct guest_clock *clock)
{
	*clock = (struct guest_clock){ .offset = request->offset, .scale = request->scale };
	if (counts_cycles(host) && counts_cycles(guest)) {
		clock->host = host.cycles;
		clock->guest = guest.cycles;
		if (stored->ratio && !request->has_offset)
			clock->offset = stored->offset;
		if (stored->ratio && !request->has_scale)
			clock->scale = (long double)stored->ratio / BIT(stored->fraction_bits);
		clock->is_guessed = !stored->ratio && !request->has_offset;
		return NULL;
	}
	if (request->has_offset && !counts_cycles(host) && !counts_cycles(guest))
		return NULL;
	uint64_t host_lead, guest_lead;
	if (lead_over_day(host.recording, &host_lead) && lead_over_day(guest.recording, &guest_lead)) {
		*clock = (struct guest_clock){ .offset = guest_lead - host_lead, .scale = 1 };
		note(host.recording->notes, NOTE_INFO,
		     "%s is aligned by the time of day, so as closely as the two machines agree on that",
		     guest.recording->path);
		return NULL;
	}
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no clock data that ties its times to the cycle counter",
				    (counts_cycles(guest) ? host : guest).recording->path),
			  "Record both machines with -k mono, to align them by the time of day. For exact times, boot "
			  "the guest with no-kvmclock, and record both without -k.");
}

uint64_t guest_clock_to_host(const struct guest_clock *clock, uint64_t time)
{
	if (!time)
		return 0;
	uint64_t count = (clock->guest.multiplier ? time_to_cycles(&clock->guest, time) : time) - clock->offset;
	// A wrong offset may lead to before the host's boot.
	if (count > INT64_MAX)
		return 1;
	if (clock->scale != 1)
		count = (uint64_t)MIN((long double)count / clock->scale, INT64_MAX);
	time = clock->host.multiplier ? cycles_to_time(&clock->host, count) : count;
	return time && time <= INT64_MAX ? time : 1;
}
