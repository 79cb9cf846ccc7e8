#include "stream/passes/completion.h"

#include "stream/passes/pass.h"

struct last_reading {
	struct {
		uint64_t id;
		/// Inherited counters share an id, but count apart.
		uint32_t tid, event;
	} key;
	uint64_t value;
};

struct waiting_samples {
	int32_t key;
	/// Each owns a copy of its record.
	struct entries entries;
};

struct completion {
	SET(struct last_reading) readings;
	SET(struct waiting_samples) waiting;
	struct completed done;
};

static bool defers_chains(const struct perf_event_attr *attr)
{
	enum {
		DEFER_CALLCHAIN_BIT = 38
	};
	const uint8_t *flags = (const uint8_t *)&attr->read_format + sizeof(attr->read_format);
	return load_u64(flags) & BIT(DEFER_CALLCHAIN_BIT);
}

bool completion_is_needed(const struct recording *recording)
{
	FOR_EACH(event, &recording->events)
		if (event->attr.sample_type & PERF_SAMPLE_READ || defers_chains(&event->attr))
			return true;
	return false;
}

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	// A sample whose deferred frames never come waits until the end of the recording.
	FOR_EACH(event, &setting->recording->events)
		if (defers_chains(&event->attr))
			return PASS_RUNS | PASS_NEEDS_TIME_ORDER | PASS_NEEDS_EXITED_THREADS;
	return completion_is_needed(setting->recording) ? PASS_RUNS | PASS_NEEDS_TIME_ORDER : 0;
}

static struct stint_error *deliver_sample(struct completion *completion, const struct recording *recording,
					  struct entry entry)
{
	const struct recorded_event *event = &recording->events.items[entry.event];
	struct sample sample;
	if (!sample_decode(event, entry.record, &sample) || !(event->attr.sample_type & PERF_SAMPLE_READ))
		return completed_add(&completion->done, entry, (struct sample_terms){ sample.period, event });

	struct cursor body = { entry.record + event->layout.head_size, sample.rest.end };
	struct counter_values values = cursor_counter_values(&body, event->attr.read_format);
	uint32_t leader = event->attr.read_format & PERF_FORMAT_GROUP ? event->leader : entry.event;
	for (size_t i = 0; i < values.count; i++) {
		uint64_t id = counter_id(&values, i);
		entry.event = id ? recording_event_of_id(recording, id) : leader + i;
		if (entry.event >= recording->events.count)
			continue;
		struct last_reading *last =
			SET_ADD(&completion->readings, { id, event->attr.inherit ? sample.tid : 0, entry.event });
		TRY_ALLOC(last);
		// A count that falls belongs to a new thread with an old one's tid.
		uint64_t value = counter_value(&values, i),
			 increase = value >= last->value ? value - last->value : value;
		last->value = value;
		if (increase)
			TRY(completed_add(&completion->done, entry, (struct sample_terms){ increase, event }));
	}
	return NULL;
}

static bool ends_deferred(struct words chain)
{
	return chain.count >= 2 && word_at(chain, chain.count - 2) == CONTEXT_USER_DEFERRED;
}

/// A copy of a waiting sample, in which FRAMES replace the cookie if they are its own and a record can hold them.
static const uint8_t *join_frames(struct arena *arena, const struct sample *sample, uint64_t cookie,
				  struct words frames)
{
	size_t size = record_size(sample->record), added = frames.count * sizeof(uint64_t);
	if (word_at(sample->chain, sample->chain.count - 1) != cookie || !added || size + added > MOST_RECORD_BYTES)
		return arena_copy(arena, sample->record, size);
	uint8_t *joined = arena_alloc(arena, size + added);
	if (!joined)
		return NULL;
	size_t chain_start = sample->chain.bytes - sample->record, chain_end = sample->rest.at - sample->record;
	uint8_t *at = mempcpy(joined, sample->record, chain_end - sizeof(cookie));
	store_u64(at - sizeof(uint64_t), PERF_CONTEXT_USER);
	at = mempcpy(mempcpy(at, frames.bytes, added), sample->rest.at, size - chain_end);
	store_u64(joined + chain_start - sizeof(uint64_t), sample->chain.count - 1 + frames.count);
	store_u16(joined + offsetof(struct perf_event_header, size), at - joined);
	return joined;
}

static void drop_waiting(struct waiting_samples *waiting)
{
	FOR_EACH(entry, &waiting->entries)
		free((void *)entry->record);
	VECTOR_RELEASE(&waiting->entries);
}

/// Delivers a thread's waiting samples in the place of the entry AT.
static struct stint_error *end_wait(struct completion *completion, const struct recording *recording,
				    struct waiting_samples *waiting, struct entry at, uint64_t cookie,
				    struct words frames)
{
	FOR_EACH(entry, &waiting->entries) {
		struct sample sample;
		sample_decode(&recording->events.items[entry->event], entry->record, &sample);
		at.event = entry->event;
		TRY_ALLOC(at.record = join_frames(&completion->done.records, &sample, cookie, frames));
		TRY(deliver_sample(completion, recording, at));
	}
	drop_waiting(waiting);
	SET_REMOVE(&completion->waiting, waiting);
	return NULL;
}

static struct stint_error *take(struct completion *completion, const struct recording *recording, struct entry entry)
{
	const struct recorded_event *event = &recording->events.items[entry.event];
	if (record_type(entry.record) == RECORD_CALLCHAIN_DEFERRED) {
		struct cursor body = record_body(entry.record);
		uint64_t cookie = cursor_u64(&body);
		struct words frames = cursor_words(&body, cursor_u64(&body));
		struct waiting_samples *waiting =
			SET_FIND(&completion->waiting, record_trailer(event, entry.record).tid);
		return waiting ? end_wait(completion, recording, waiting, entry, cookie, frames) : NULL;
	}
	if (record_type(entry.record) != PERF_RECORD_SAMPLE)
		return completed_add(&completion->done, entry, (struct sample_terms){ 0, event });
	struct sample sample;
	if (!sample_decode(event, entry.record, &sample) || !ends_deferred(sample.chain))
		return deliver_sample(completion, recording, entry);

	struct waiting_samples *waiting = SET_ADD(&completion->waiting, sample.tid);
	TRY_ALLOC(waiting && VECTOR_RESERVE(&waiting->entries, 1));
	uint8_t *copy = malloc(record_size(entry.record));
	TRY_ALLOC(copy);
	entry.record = memcpy(copy, entry.record, record_size(entry.record));
	waiting->entries.items[waiting->entries.count++] = entry;
	return NULL;
}

static int compare_waiting(const void *a, const void *b, void *unused)
{
	const struct entry *first = ((const struct waiting_samples *)a)->entries.items;
	const struct entry *second = ((const struct waiting_samples *)b)->entries.items;
	return entry_precedes(second, first) - entry_precedes(first, second);
}

/// Those that still wait keep their kernel frames. They come last, in the order in which their threads began to wait.
static struct stint_error *end_all_waits(struct completion *completion, const struct recording *recording)
{
	VECTOR_SORT(&completion->waiting, compare_waiting, NULL);
	FOR_EACH(waiting, &completion->waiting) {
		FOR_EACH(entry, &waiting->entries) {
			struct entry last = { entry->record, UINT64_MAX, UINT64_MAX, entry->event };
			TRY(deliver_sample(completion, recording, last));
		}
	}
	return NULL;
}

static struct stint_error *run(void *state, const struct pass_setting *setting, struct window *window)
{
	struct completion *completion = state;
	const struct recording *recording = setting->recording;
	completed_clear(&completion->done);
	FOR_EACH(entry, &window->entries)
		TRY(take(completion, recording, *entry));
	if (setting->at_end)
		TRY(end_all_waits(completion, recording));
	completed_hand_over(&completion->done, &window->entries, &window->terms);
	return NULL;
}

static void release(void *state)
{
	struct completion *completion = state;
	FOR_EACH(waiting, &completion->waiting)
		drop_waiting(waiting);
	SET_RELEASE(&completion->waiting);
	SET_RELEASE(&completion->readings);
	completed_release(&completion->done);
}

const struct pass completion_pass = { sizeof(struct completion), .needs = needs, .run = run, .release = release };
