// What the counters say as a recording ends: the totals of events that only count, and the samples that were lost.
#include "perfdata/encode.h"
#include "record/run.h"

#include <inttypes.h>

static void end_for_descriptor(const struct counter *counter, const struct descriptor *descriptor, size_t start,
			       struct text *out)
{
	encode_trailer(out, &counter->event->attr,
		       (struct trailer_values){ descriptor->pid, descriptor->tid, MAX(descriptor->cpu, 0), 0,
						descriptor->id });
	encode_record_end(out, start);
}

static struct stint_error *encode_read(const struct counter *counter, const struct descriptor *descriptor,
				       struct text *out)
{
	uint64_t words[MOST_READING_BYTES / sizeof(uint64_t)];
	size_t size = 0;
	TRY(counter_read_raw(counter, descriptor, words, &size));
	if (!size)
		return NULL;
	size_t start = encode_record_begin(out, PERF_RECORD_READ, 0);
	encode_u32(out, descriptor->pid);
	encode_u32(out, descriptor->tid);
	text_bytes(out, words, size);
	end_for_descriptor(counter, descriptor, start, out);
	return NULL;
}

static struct stint_error *encode_totals(struct run *run, const struct counter *counter, uint64_t *lost,
					 struct text *out)
{
	const struct event *event = counter->event;
	bool only_counts = !event->attr.sample_period && !event_is_dummy(event);
	bool counts_threads = event->attr.inherit_stat && !event_is_dummy(event);
	struct counted_total total = { event };
	uint64_t lost_side_band = 0;
	FOR_EACH(descriptor, &counter->descriptors) {
		struct counter_reading reading;
		TRY(counter_read(counter, descriptor, &reading));
		if (reading.lost && ring_loses_no_counts(rings_find(&run->rings, counter, descriptor))) {
			lost_side_band += reading.lost;
			continue;
		}
		total.value += reading.value;
		*lost += reading.lost;
		// With -s the kernel tells each heir's count, which the total would repeat.
		if (counts_threads && descriptor->tid >= 0 ? !event->attr.inherit : only_counts)
			TRY(encode_read(counter, descriptor, out));
		if (reading.lost) {
			size_t start = encode_record_begin(out, PERF_RECORD_LOST_SAMPLES, 0);
			encode_u64(out, reading.lost);
			end_for_descriptor(counter, descriptor, start, out);
		}
	}
	if (lost_side_band)
		note(run->options->notes, NOTE_WARNING,
		     "the kernel lost %" PRIu64 " record%s of mappings and tasks, so some samples may have no names. "
		     "Give larger rings with -m.",
		     lost_side_band, plural(lost_side_band));
	TRY_ALLOC(!only_counts || VECTOR_PUSH(&run->summary->totals, total));
	return NULL;
}

/// Our readings have no times, so a group that never ran shows only in that all its counts are zero.
static struct stint_error *mind_unscheduled(const struct run *run, const struct counter *leader)
{
	const struct event *event = leader->event;
	bool hardware = false;
	for (const struct counter *counter = leader; counter < leader + event->group_size; counter++) {
		hardware |= !event_joins_any_group(counter->event);
		FOR_EACH(descriptor, &counter->descriptors) {
			struct counter_reading reading;
			TRY(counter_read(counter, descriptor, &reading));
			if (reading.value)
				return NULL;
		}
	}
	if (hardware && (event->group_size > 1 || event->attr.pinned) && !event->cpus)
		note(run->options->notes, NOTE_WARNING,
		     "%s%s counted nothing. If the target ran, it never got a counter. " CURE_FOR_NO_COUNTER,
		     event->group_size > 1 ? "the group of " : "", event->name);
	return NULL;
}

struct stint_error *output_totals(struct run *run)
{
	SCOPED(text) records = { 0 };
	uint64_t lost = 0;
	FOR_EACH(counter, run->counters) {
		run->summary->has_switches |= counter->event->attr.context_switch;
		if (!instruments_own(&run->instruments, counter->event - run->events->items))
			TRY(encode_totals(run, counter, &lost, &records));
		TRY(mind_unscheduled(run, counter));
	}
	bool lost_records = run->summary->lost || run->drain.tally.lost;
	run->summary->paused = lost_records && run->overwrites;
	run->summary->overflowed = lost_records && !run->overwrites;
	FOR_EACH(ring, &run->rings)
		run->summary->overflowed |= ring->filled;
	// LOST records tell the same, but one is written only when a later record fits.
	if (lost > run->summary->lost + run->drain.tally.lost)
		run->drain.tally.lost = lost - run->summary->lost;
	return writer_append_text(run->drain.writer, &records);
}
