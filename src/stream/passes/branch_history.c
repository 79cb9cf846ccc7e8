// Puts the path to each sample into its chain: after the leaf, both ends of each taken branch from the latest back, and
// then the callers.
#include "stream/passes/pass.h"

enum {
	WORD = sizeof(uint64_t),
	/// No instruction that calls is longer.
	MOST_CALL_BYTES = 8,
	/// A marker and an address for each end.
	WORDS_FOR_BRANCH = 4
};

struct historian {
	struct arena records;
	VECTOR(uint64_t) chain;
	uint16_t mode;
};

static struct stint_error *describe(void *state, const struct pass_setting *setting)
{
	// Nothing in such a chain is to be mended.
	FOR_EACH(event, &setting->recording->events)
		event->has_given_chains |= setting->adds_branches;
	return NULL;
}

static unsigned needs(const void *state, const struct pass_setting *setting)
{
	return setting->adds_branches ? PASS_RUNS : 0;
}

/// What follows a marker is not taken for a return address. The chain has room.
static void add_frame(struct historian *historian, uint64_t address, uint16_t mode, bool is_return)
{
	if (!is_return || mode != historian->mode)
		historian->chain.items[historian->chain.count++] =
			mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	historian->chain.items[historian->chain.count++] = address;
	historian->mode = mode;
}

static void add_end(struct historian *historian, const struct window *window, const struct observation *seen,
		    uint64_t address)
{
	uint16_t mode;
	window_place_anywhere(window, seen, address, &mode);
	add_frame(historian, address, mode, false);
}

static struct stint_error *make_chain(struct historian *historian, const struct window *window,
				      const struct observation *seen, const struct sample_extras *extras)
{
	const struct sample *sample = &seen->sample;
	historian->chain.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&historian->chain,
				 2 * (sample->chain.count + 1) + WORDS_FOR_BRANCH * branch_count(extras)));
	add_frame(historian, sample->ip, sample->mode, false);
	struct chain_walk callers = chain_walk(sample->chain);
	chain_skip_leaf(&callers, sample);
	uint64_t address;
	for (size_t i = 0; i < branch_count(extras); i++) {
		const struct branch branch = branch_at(extras, i);
		add_end(historian, window, seen, branch.to);
		add_end(historian, window, seen, branch.from);
		// A call that is among the branches is not shown again.
		struct chain_walk after = callers;
		if (chain_next(&after, &address) && address - branch.from - 1 < MOST_CALL_BYTES)
			callers = after;
	}
	while (chain_next(&callers, &address))
		add_frame(historian, address, callers.mode, chain_at_return(&callers, seen->format));
	return NULL;
}

static struct stint_error *replace_chain(struct historian *historian, const struct sample *sample,
					 const uint8_t **record)
{
	size_t head = sample->chain.bytes - *record, tail = record_size(*record) - head - sample->chain.count * WORD;
	size_t words = MIN(historian->chain.count, (UINT16_MAX - head - tail) / WORD);
	uint8_t *copy = arena_alloc(&historian->records, head + words * WORD + tail);
	TRY_ALLOC(copy);
	uint8_t *end = mempcpy(mempcpy(copy, *record, head), historian->chain.items, words * WORD);
	memcpy(end, *record + record_size(*record) - tail, tail);
	store_u64(copy + head - WORD, words);
	store_u16(copy + offsetof(struct perf_event_header, size), head + words * WORD + tail);
	*record = copy;
	return NULL;
}

static struct stint_error *run(void *state, const struct pass_setting *setting, struct window *window)
{
	struct historian *historian = state;
	arena_release(&historian->records);
	struct observation seen = { 0 };
	for (size_t i = 0; i < window->entries.count; i++) {
		const uint8_t **record = &window->entries.items[i].record;
		struct sample_extras extras;
		if (record_type(*record) != PERF_RECORD_SAMPLE || is_guest_mode(record_mode(*record)) ||
		    !window_observe(window, i, &seen) || !(seen.format->attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
		    !sample_decode_extras(seen.format, &seen.sample, &extras) || !branch_count(&extras))
			continue;
		TRY(make_chain(historian, window, &seen, &extras));
		TRY(replace_chain(historian, &seen.sample, record));
	}
	return NULL;
}

static void release(void *state)
{
	struct historian *historian = state;
	arena_release(&historian->records);
	VECTOR_RELEASE(&historian->chain);
}

const struct pass branch_history_pass = { sizeof(struct historian), describe, needs, .run = run, .release = release };
