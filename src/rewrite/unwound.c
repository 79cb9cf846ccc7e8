#include "rewrite/unwound.h"

#include "perfdata/encode.h"
#include "perfdata/stack_copy.h"
#include "stream/walk_chains.h"

enum {
	SLICE_SAMPLES = 64
};

/// What each worker has unwound.
struct unwinding {
	struct unwound *unwound;
	struct unwound_chains chains[MOST_WORKERS];
};

static void unwinding_release(struct unwinding *unwinding)
{
	for (size_t i = 0; i < MOST_WORKERS; i++)
		VECTOR_RELEASE(&unwinding->chains[i]);
}

static struct stint_error *unwind_slice(void *context, struct slice slice)
{
	struct unwinding *unwinding = context;
	const unsigned worker = slice.walker->number;
	for (struct observation seen = { 0 }; slice_next(&slice, &seen);) {
		if (!has_stack_copies(&seen.format->attr) || seen.task.machine_pid)
			continue;
		struct words frames;
		TRY(walker_unwind(slice.walker, slice.window, &seen, &frames));
		if (frames.bytes == seen.sample.chain.bytes)
			continue;
		TRY_ALLOC(frames.bytes = arena_copy(&unwinding->unwound->memory[worker], frames.bytes,
						    frames.count * sizeof(uint64_t)));
		const struct unwound_chain chain = { seen.entry->sequence, frames };
		TRY_ALLOC(VECTOR_PUSH(&unwinding->chains[worker], chain));
	}
	return NULL;
}

static int compare_chains(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct unwound_chain *)a)->sequence, ((const struct unwound_chain *)b)->sequence);
}

static struct stint_error *change_events(struct unwound *unwound, struct copier *copier)
{
	for (size_t i = 0; i < copier->recording->events.count; i++) {
		struct perf_event_attr attr = copier->recording->events.items[i].attr;
		if (!has_stack_copies(&attr))
			continue;
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_user = 1;
		attr_drop_stack_copies(&attr, false);
		struct written_event *event = &copier->events.items[i];
		void *whole = arena_copy(unwound->memory, event->attr, event->attr_size);
		TRY_ALLOC(whole);
		event->attr = memcpy(whole, &attr, MIN(sizeof(attr), event->attr_size));
	}
	return NULL;
}

struct stint_error *unwound_prepare(struct unwound *unwound, struct stream *stream, struct copier *copier)
{
	SCOPED(unwinding) unwinding = { unwound };
	SCOPED(walk) walk = { 0 };
	walk_begin(&walk, stream, &(struct walk_options){ 0 });
	TRY(walk_visit(&walk, SLICE_SAMPLES, unwind_slice, &unwinding));
	for (size_t i = 0; i < MOST_WORKERS; i++) {
		FOR_EACH(chain, &unwinding.chains[i])
			TRY_ALLOC(VECTOR_PUSH(&unwound->chains, *chain));
		VECTOR_RELEASE(&unwinding.chains[i]);
	}
	VECTOR_SORT(&unwound->chains, compare_chains, NULL);
	// The copy keeps the records of losses, and counts what is damaged for itself.
	TRY(shortfall_note(stream_shortfall(stream), stream_census(stream), MISSING_CALLERS, copier->recording->notes));
	return change_events(unwound, copier);
}

/// Gives a sample of an event without call chains an empty one.
static bool widen(struct text *out, struct sample *sample)
{
	out->count = 0;
	text_bytes(out, sample->record, sample->rest.at - sample->record);
	encode_u64(out, 0);
	text_bytes(out, sample->rest.at, cursor_left(&sample->rest));
	if (out->failed)
		return false;
	const uint8_t *record = (const uint8_t *)out->items;
	sample->chain.bytes = record + (sample->rest.at - sample->record) + sizeof(uint64_t);
	sample->rest = (struct cursor){ sample->chain.bytes, record + out->count };
	sample->record = record;
	return true;
}

struct stint_error *unwound_sample(struct unwound *unwound, const struct recorded_event *event, uint64_t sequence,
				   const uint8_t **record)
{
	if (!has_stack_copies(&event->attr))
		return NULL;
	struct sample sample;
	struct sample_extras extras;
	bool whole = sample_decode(event, *record, &sample);
	if (whole && !(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		TRY_ALLOC(widen(&unwound->widened, &sample));
	if (!whole || !sample_decode_extras(event, &sample, &extras)) {
		unwound->damaged++;
		*record = NULL;
		return NULL;
	}
	const struct unwound_chain *chains = unwound->chains.items;
	while (unwound->next < unwound->chains.count && chains[unwound->next].sequence < sequence)
		unwound->next++;
	bool was_unwound = unwound->next < unwound->chains.count && chains[unwound->next].sequence == sequence;
	unwound->sample.count = 0;
	encode_with_chain(&sample, &extras, was_unwound ? chains[unwound->next].frames : sample.chain, false,
			  &unwound->sample);
	TRY_ALLOC(!unwound->sample.failed);
	*record = unwound->sample.count ? (const uint8_t *)unwound->sample.items : NULL;
	unwound->damaged += !*record;
	return NULL;
}

void unwound_release(struct unwound *unwound)
{
	VECTOR_RELEASE(&unwound->chains);
	for (size_t i = 0; i < MOST_WORKERS; i++)
		arena_release(&unwound->memory[i]);
	text_release(&unwound->widened);
	text_release(&unwound->sample);
}
