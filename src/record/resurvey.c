#include "record/resurvey.h"

#include "base/clock.h"
#include "kernel/existing.h"
#include "kernel/rings.h"

/// A recorder that keeps losing records must not fall further behind for this.
#define LEAST_NS_APART (250 * NS_PER_MS)

struct stint_error *resurvey_encode(struct resurvey *resurvey, const struct perf_event_attr *attr, bool data_mappings,
				    struct text *out)
{
	if (resurvey->is_due && monotonic_ns() - resurvey->begun_ns >= LEAST_NS_APART) {
		SET_CLEAR(&resurvey->processes);
		*resurvey = (struct resurvey){ resurvey->processes, .begun_ns = monotonic_ns() };
	}
	if (resurvey->described == resurvey->processes.count)
		return NULL;
	// What /proc shows now says nothing of earlier samples.
	const struct existing_state state = {
		attr, .names = true, .mappings = true, .data_mappings = data_mappings, .time = event_clock_now(attr),
	};
	for (; resurvey->described < resurvey->processes.count; resurvey->described++)
		TRY(encode_existing_process(&state, resurvey->processes.items[resurvey->described].key, out));
	return NULL;
}

void resurvey_release(struct resurvey *resurvey)
{
	SET_RELEASE(&resurvey->processes);
}
