#include "stream/window.h"

#include "base/bisect.h"
#include "machine/guests.h"

static moment_t moment_of(const struct window *window, const struct entry *entry, moment_t guess)
{
	const struct entry *changes = window->changes.items;
	size_t applied = guess - window->first_moment, end = window->changes.count;
	if (applied <= end && (!applied || !entry_precedes(entry, &changes[applied - 1])) &&
	    (applied == end || entry_precedes(entry, &changes[applied])))
		return guess;
	return window->first_moment + BISECT(end, at, !entry_precedes(entry, &changes[at]));
}

static struct sample sample_of_trailer(const struct recorded_event *event, const uint8_t *record)
{
	struct record_trailer trailer = record_trailer(event, record);
	return (struct sample){ .time = trailer.time,
				.pid = trailer.pid,
				.tid = trailer.tid,
				.cpu = trailer.cpu,
				.mode = record_mode(record),
				.record = record };
}

NEVER_INLINE void observe_guest(const struct window *window, struct observation *seen, moment_t moment)
{
	static const uint64_t markers[] = { PERF_CONTEXT_GUEST_USER, PERF_CONTEXT_GUEST_KERNEL };
	struct sample *sample = &seen->sample;
	uint8_t place = seen->format->layout.id;
	bool is_sample = record_type(sample->record) == PERF_RECORD_SAMPLE;
	uint64_t id = !is_sample ? record_trailer(seen->format, sample->record).id
		      : place	 ? load_u64(sample->record + place)
				 : 0;
	seen->task = guests_task(window->timeline, id, sample->pid, sample->tid, moment);
	sample->pid = seen->task.pid;
	sample->tid = seen->task.tid;
	if (is_sample && has_chains(&seen->format->attr)) {
		seen->guest_chain[0] = markers[sample->mode == PERF_RECORD_MISC_GUEST_KERNEL];
		seen->guest_chain[1] = sample->ip;
		sample->chain = (struct words){ (const uint8_t *)seen->guest_chain, COUNT_OF(seen->guest_chain) };
	}
}

/// A sample with the very time of a change is left out, as its sequence decides.
static void find_steady_time(const struct window *window, struct observation *seen)
{
	size_t applied = seen->moment - window->first_moment;
	uint64_t last_change = applied ? window->changes.items[applied - 1].time : 0;
	uint64_t next_change = applied < window->changes.count ? window->changes.items[applied].time : UINT64_MAX;
	bool is_plain = !window->terms && !is_guest_mode(seen->sample.mode) && next_change > last_change;
	seen->steady_from = last_change + 1;
	seen->steady_for = is_plain ? next_change - seen->steady_from : 0;
}

bool window_observe_slowly(const struct window *window, size_t index, struct observation *seen)
{
	const struct entry *entry = &window->entries.items[index];
	bool first = !seen->entry, whole = true;
	int32_t pid = seen->sample.pid, tid = seen->sample.tid;
	seen->entry = entry;
	seen->format = &window->recording->events.items[entry->event];
	if (UNLIKELY(record_type(entry->record) != PERF_RECORD_SAMPLE)) {
		seen->sample = sample_of_trailer(seen->format, entry->record);
	} else if (UNLIKELY(window->terms)) {
		seen->format = window->terms[index].format;
		whole = sample_decode(seen->format, entry->record, &seen->sample);
		seen->sample.period = window->terms[index].period;
		if (window->terms[index].time)
			seen->sample.time = window->terms[index].time;
	} else {
		whole = sample_decode(seen->format, entry->record, &seen->sample);
	}
	moment_t moment = moment_of(window, entry, seen->moment);
	if (UNLIKELY(is_guest_mode(seen->sample.mode)))
		observe_guest(window, seen, moment);
	else if (first || seen->task.machine_pid || moment != seen->moment || pid != seen->sample.pid ||
		 tid != seen->sample.tid)
		seen->task = tasks_find(&window->timeline->tasks, seen->sample.pid, seen->sample.tid, moment);
	seen->moment = moment;
	find_steady_time(window, seen);
	return whole;
}

struct place window_place_anywhere(const struct window *window, const struct observation *seen, uint64_t address,
				   uint16_t *mode)
{
	*mode = seen->sample.mode;
	if (is_guest_mode(*mode))
		return place_in(NULL, address, seen->moment);
	struct place place = window_place(window, seen, *mode = PERF_RECORD_MISC_USER, address);
	if (place.binary)
		return place;
	place = window_place(window, seen, PERF_RECORD_MISC_KERNEL, address);
	if (place.binary || address >> 63)
		*mode = PERF_RECORD_MISC_KERNEL;
	return place;
}
