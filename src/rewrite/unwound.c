#include "rewrite/unwound.h"

#include "perfdata/encode.h"
#include "perfdata/stack_copy.h"
#include "unwind/unwinder.h"

enum {
	SLICE_SAMPLES = 64
};

struct pass {
	struct unwound *unwound;
	const struct window *window;
	/// Where the window's chains begin. It has one for each entry.
	size_t first;
	struct unwinder *unwinders[MOST_WORKERS];
};

static void pass_release(struct pass *pass)
{
	for (size_t i = 0; i < MOST_WORKERS; i++) {
		if (pass->unwinders[i])
			unwinder_release(pass->unwinders[i]);
		free(pass->unwinders[i]);
	}
}

static struct stint_error *unwind_slice(void *context, size_t slice, unsigned worker)
{
	struct pass *pass = context;
	const struct window *window = pass->window;
	if (!pass->unwinders[worker])
		TRY_ALLOC(pass->unwinders[worker] = calloc(1, sizeof(struct unwinder)));
	struct observation seen = { 0 };
	for (size_t i = slice * SLICE_SAMPLES; i < MIN((slice + 1) * SLICE_SAMPLES, window->entries.count); i++) {
		struct unwound_chain *chain = &pass->unwound->chains.items[pass->first + i];
		*chain = (struct unwound_chain){ 0 };
		if (!window_observe(window, i, &seen) || !has_stack_copies(&seen.format->attr) || seen.task.machine_pid)
			continue;
		struct words frames = seen.sample.chain;
		TRY(unwinder_complete(pass->unwinders[worker], window_setting(window, &seen), &frames));
		if (frames.bytes == seen.sample.chain.bytes)
			continue;
		TRY_ALLOC(frames.bytes = arena_copy(&pass->unwound->memory[worker], frames.bytes,
						    frames.count * sizeof(uint64_t)));
		*chain = (struct unwound_chain){ seen.entry->sequence, frames };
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
	SCOPED(pass) pass = { unwound };
	for (;;) {
		TRY(stream_next(stream, &pass.window));
		if (!pass.window)
			break;
		size_t count = pass.window->entries.count;
		TRY_ALLOC(VECTOR_RESERVE(&unwound->chains, count));
		pass.first = unwound->chains.count;
		TRY(workers_run(stream_workers(stream), howmany(count, SLICE_SAMPLES), unwind_slice, &pass));
		for (size_t i = 0; i < count; i++)
			if (unwound->chains.items[pass.first + i].sequence)
				unwound->chains.items[unwound->chains.count++] = unwound->chains.items[pass.first + i];
	}
	VECTOR_SORT(&unwound->chains, compare_chains, NULL);
	struct stack_ends ends = { 0 };
	for (size_t i = 0; i < MOST_WORKERS; i++)
		if (pass.unwinders[i])
			stack_ends_add(&ends, &pass.unwinders[i]->ends);
	stack_ends_note(&ends, copier->recording->notes);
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
