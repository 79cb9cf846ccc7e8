#include "profile/tally.h"

#include "base/pages.h"
#include "perfdata/waits.h"
#include "profile/frame_cache.h"
#include "stream/trace.h"
#include "unwind/unwinder.h"

enum {
	/// The cache of chains forgets on a collision, so its size is fixed whatever the recording.
	CHAIN_SLOTS = 1 << 17,
	EXTRA_DETAILS = ~(DETAIL_CGROUP - 1)
};

/// Samples wait here until there are enough to look up together.
struct batch {
	struct pile piles[PROFILE_BATCH];
	struct known_frame leaves[PROFILE_BATCH];
	size_t count;
};

/// A chain is known by a hash alone, of 96 bits beside those that chose the slot.
struct known_chain {
	uint64_t check;
	uint32_t more_check;
	/// The stack's index + 1.
	uint32_t stack;
};

struct tally {
	const struct collect_options *options;
	struct trace_printer *printer;
	struct profile profile;
	uint64_t damaged;
	uint32_t empty_stack;
	VECTOR(uint32_t) frames;
	struct text trace;

	const struct window *window;
	struct observation seen;
	struct unwinder unwinder;
	struct batch batch;
	/// Without chains, by frame: the last pile whose leaf it was. Its next sample nearly always belongs there.
	VECTOR(uint32_t) last_piles;
	struct frame_cache cache;
	struct known_chain chains[];
};

struct stint_error *tally_new(const struct collect_options *options, struct trace_printer *printer, struct tally **out)
{
	struct tally *tally = *out =
		cache_alloc(sizeof(*tally) + (options->most_frames ? CHAIN_SLOTS * sizeof(*tally->chains) : 0));
	TRY_ALLOC(tally);
	tally->options = options;
	tally->printer = printer;
	tally->empty_stack = profile_stack(&tally->profile, NULL, 0);
	TRY_ALLOC(tally->empty_stack != NO_INDEX);
	return frame_cache_init(&tally->cache, options);
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	profile_release(&tally->profile);
	VECTOR_RELEASE(&tally->frames);
	VECTOR_RELEASE(&tally->last_piles);
	text_release(&tally->trace);
	unwinder_release(&tally->unwinder);
	frame_cache_release(&tally->cache);
	free(tally);
}

static inline struct scene scene_of(const struct tally *tally, uint16_t mode)
{
	const struct space *space = timeline_space(tally->window->timeline, &tally->seen.task, mode);
	return (struct scene){ space, space_view(space, tally->seen.moment), tally->seen.moment, mode };
}

static struct frame exact_frame(struct place place, uint16_t mode)
{
	return (struct frame){ { place.binary, place.offset, place.address, mode }, place_symbol(&place) };
}

static struct stint_error *find_leaves(struct tally *tally)
{
	struct batch *batch = &tally->batch;
	struct frame frames[PROFILE_BATCH];
	uint32_t missed[PROFILE_BATCH], indexes[PROFILE_BATCH];
	size_t misses = 0;
	for (size_t i = 0; i < batch->count; i++) {
		batch->piles[i].key.leaf =
			frame_cache_recall(&tally->cache, batch->leaves[i].offset, batch->leaves[i].owner);
		missed[misses] = i;
		misses += batch->piles[i].key.leaf == NO_INDEX;
	}
	if (!misses)
		return NULL;
	for (size_t i = 0; i < misses; i++)
		frames[i] = frame_cache_name(&tally->cache, batch->leaves[missed[i]].offset,
					     batch->leaves[missed[i]].owner);
	TRY(profile_frames(&tally->profile, frames, misses, indexes));
	for (size_t i = 0; i < misses; i++) {
		batch->piles[missed[i]].key.leaf = batch->leaves[missed[i]].frame = indexes[i];
		TRY_ALLOC(frame_cache_remember(&tally->cache, batch->leaves[missed[i]]));
	}
	return NULL;
}

static struct stint_error *add_by_leaves(struct tally *tally)
{
	struct batch *batch = &tally->batch;
	struct profile *profile = &tally->profile;
	while (tally->last_piles.count < profile->frames.count)
		TRY_ALLOC(VECTOR_PUSH(&tally->last_piles, NO_INDEX));
	uint32_t guesses[PROFILE_BATCH];
	for (size_t i = 0; i < batch->count; i++)
		if ((guesses[i] = tally->last_piles.items[batch->piles[i].key.leaf]) != NO_INDEX)
			__builtin_prefetch(&profile->piles.items[guesses[i]]);
	size_t left = 0;
	for (size_t i = 0; i < batch->count; i++) {
		if (guesses[i] != NO_INDEX &&
		    profile->piles.items[guesses[i]].key.context == batch->piles[i].key.context)
			sum_add(&profile->piles.items[guesses[i]].sum, batch->piles[i].sum);
		else
			batch->piles[left++] = batch->piles[i];
	}
	TRY(profile_add(profile, batch->piles, left, guesses));
	for (size_t i = 0; i < left; i++)
		tally->last_piles.items[batch->piles[i].key.leaf] = guesses[i];
	return NULL;
}

static struct stint_error *flush_batch(struct tally *tally)
{
	TRY(find_leaves(tally));
	TRY(tally->options->most_frames ? profile_add(&tally->profile, tally->batch.piles, tally->batch.count, NULL)
					: add_by_leaves(tally));
	tally->batch.count = 0;
	frame_cache_limit(&tally->cache);
	return NULL;
}

/// Counts a sample whose key has all but its leaf, which is at ADDRESS.
static inline struct stint_error *count_leaf(struct tally *tally, struct pile pile, uint16_t mode, uint64_t address)
{
	struct batch *batch = &tally->batch;
	struct scene scene = scene_of(tally, mode);
	const struct owned_span *around = frame_cache_span(&tally->cache, &scene, address);
	TRY_ALLOC(around && pile.key.context != NO_INDEX && pile.key.stack != NO_INDEX);
	uint64_t offset = address - around->span.bias;
	__builtin_prefetch(&tally->cache.places[frame_cache_home(&tally->cache, offset, around->owner)]);
	batch->leaves[batch->count] = (struct known_frame){ offset, around->owner };
	batch->piles[batch->count++] = pile;
	return batch->count == PROFILE_BATCH ? flush_batch(tally) : NULL;
}

static __attribute__((noinline)) uint32_t learn_frame(struct tally *tally, uint64_t offset, uint32_t owner)
{
	struct frame frame = frame_cache_name(&tally->cache, offset, owner);
	uint32_t index = profile_frame(&tally->profile, &frame);
	return frame_cache_remember(&tally->cache, (struct known_frame){ offset, owner, index }) ? index : NO_INDEX;
}

static __attribute__((noinline)) uint32_t walk_chain(struct tally *tally, struct chain_walk walk, size_t most)
{
	if (!VECTOR_RESERVE(&tally->frames, walk.rest.count))
		return NO_INDEX;
	uint32_t *frames = tally->frames.items;
	bool tells_returns = tally->options->source;
	struct scene scene = { 0 };
	struct owned_span around = { .mode = UINT32_MAX };
	size_t depth = 0;
	for (uint64_t address; depth < most && chain_next(&walk, &address); depth++) {
		if (UNLIKELY(walk.mode != around.mode || !span_has(&around.span, address))) {
			scene = walk.mode != around.mode ? scene_of(tally, walk.mode) : scene;
			const struct owned_span *found = frame_cache_span(&tally->cache, &scene, address);
			if (!found)
				return NO_INDEX;
			around = *found;
		}
		uint32_t owner = around.owner + (tells_returns && chain_at_return(&walk, tally->seen.format));
		frames[depth] = frame_cache_recall(&tally->cache, address - around.span.bias, owner);
		if (UNLIKELY(frames[depth] == NO_INDEX) &&
		    (frames[depth] = learn_frame(tally, address - around.span.bias, owner)) == NO_INDEX)
			return NO_INDEX;
	}
	return profile_stack(&tally->profile, frames, walk.broken ? 0 : depth);
}

static inline uint32_t stack_of(struct tally *tally, struct chain_walk walk, bool after_leaf)
{
	XXH128_hash_t hash = XXH3_128bits(walk.rest.bytes, walk.rest.count * sizeof(uint64_t));
	uint64_t manner = has_unwound_frames(&tally->seen.format->attr) << 17 | walk.mode << 1 | after_leaf;
	uint64_t low = hash.low64 ^ hash_mix(hash_mix(0, manner), scene_of(tally, PERF_RECORD_MISC_KERNEL).view);
	uint64_t high = hash.high64 + scene_of(tally, PERF_RECORD_MISC_USER).view;
	struct known_chain *known = &tally->chains[(low + hash_mix(0, high)) % CHAIN_SLOTS];
	if (!known->stack || known->check != high || known->more_check != low >> 32)
		*known = (struct known_chain){ high, low >> 32,
					       walk_chain(tally, walk, tally->options->most_frames - after_leaf) + 1 };
	return known->stack - 1;
}

/// The leaf is taken off the chain, since it moves from sample to sample while its callers stay.
static inline struct stint_error *count_stack(struct tally *tally, uint32_t context, uint64_t period)
{
	const struct sample *sample = &tally->seen.sample;
	struct pile_key key = { context, .stack = tally->empty_stack };
	if (tally->options->most_frames)
		TRY(unwinder_complete(&tally->unwinder, window_setting(tally->window, &tally->seen),
				      tally->seen.entry->sequence, &tally->seen.sample.chain));
	if (sample->chain.count && tally->options->most_frames) {
		struct chain_walk whole = chain_walk(sample->chain), callers = whole;
		uint64_t first;
		key.chain_has_leaf =
			chain_next(&callers, &first) && first == sample->ip && callers.mode == sample->mode;
		key.stack = stack_of(tally, key.chain_has_leaf ? callers : whole, key.chain_has_leaf);
	}
	return count_leaf(tally, (struct pile){ key, { 1, period } }, sample->mode, sample->ip);
}

static struct context_key plain_context(const struct tally *tally)
{
	const struct observation *seen = &tally->seen;
	unsigned details = tally->options->details;
	uint64_t time = seen->sample.time;
	bool nameless = details & DETAIL_COMM && !seen->task.comm;
	return (struct context_key){
		.event = seen->entry->event,
		.pid = details & DETAIL_PROCESS ? seen->sample.pid : 0,
		.tid = details & DETAIL_THREAD || nameless ? seen->sample.tid : 0,
		.cpu = details & DETAIL_CPU ? seen->sample.cpu : 0,
		.machine_pid = seen->task.machine_pid,
		.vcpu = seen->task.vcpu,
		.comm = details & DETAIL_COMM ? seen->task.comm : NULL,
		.time = details & DETAIL_TIME ? time - time % tally->options->time_slot_ns : 0,
	};
}

static struct stint_error *count_branches(struct tally *tally, struct context_key key,
					  const struct sample_extras *extras)
{
	for (size_t i = 0; i < branch_count(extras); i++) {
		struct branch branch = branch_at(extras, i);
		uint16_t mode;
		struct place source = window_place_anywhere(tally->window, &tally->seen, branch.from, &mode);
		key.other = exact_frame(source, mode);
		key.branch_cycles = branch.cycles;
		key.branch_flags = branch.predicted * BRANCH_PREDICTED | branch.mispredicted * BRANCH_MISPREDICTED |
				   branch.in_transaction * BRANCH_IN_TRANSACTION | branch.aborted * BRANCH_ABORTED;
		window_place_anywhere(tally->window, &tally->seen, branch.to, &mode);
		struct pile_key pile = { profile_context(&tally->profile, &key, tally->seen.moment),
					 .stack = tally->empty_stack };
		TRY(count_leaf(tally, (struct pile){ pile, { 1, 1 } }, mode, branch.to));
	}
	return NULL;
}

static void add_memory_details(const struct tally *tally, const struct sample_extras *extras, struct context_key *key)
{
	unsigned details = tally->options->details;
	if (details & DETAIL_WEIGHT) {
		key->weight = extras->weight;
		key->instruction_latency = extras->instruction_latency;
		key->retire_latency = extras->retire_latency;
	}
	if (details & DETAIL_DATA_SOURCE)
		key->data_source = extras->data_source;
	if (details & DETAIL_PHYSICAL_ADDRESS)
		key->physical_address = extras->physical_address;
	if (details & DETAIL_PAGE_SIZES) {
		key->data_page_size = extras->data_page_size;
		key->code_page_size = extras->code_page_size;
	}
	if (details & DETAIL_DATA_ADDRESS) {
		uint16_t mode;
		struct place data = window_place_anywhere(tally->window, &tally->seen, extras->address, &mode);
		key->other = exact_frame(data, mode);
	}
}

static struct stint_error *count_with_extras(struct tally *tally)
{
	const struct observation *seen = &tally->seen;
	struct sample_extras extras;
	if (!sample_decode_extras(seen->format, &seen->sample, &extras)) {
		tally->damaged++;
		return NULL;
	}
	unsigned details = tally->options->details;
	struct context_key key = plain_context(tally);
	add_memory_details(tally, &extras, &key);
	if (details & DETAIL_STATE)
		key.state = sample_state(seen->format, &seen->sample);
	if (details & DETAIL_CGROUP)
		key.cgroup = timeline_cgroup(tally->window->timeline, extras.cgroup);
	if (details & DETAIL_TRACE && seen->format->attr.type == PERF_TYPE_TRACEPOINT) {
		tally->trace.count = 0;
		print_trace(tally->printer, tally->window, seen, extras.raw, &tally->trace);
		key.trace = strings_intern(&tally->profile.traces, text_string(&tally->trace), tally->trace.count);
		TRY_ALLOC(key.trace && !tally->trace.failed);
	}
	if (details & DETAIL_BRANCH)
		return count_branches(tally, key, &extras);
	return count_stack(tally, profile_context(&tally->profile, &key, seen->moment),
			   tally->options->by_weight ? MAX(extras.weight, 1) : seen->sample.period);
}

/// What decides a plain context. Neighbouring samples nearly always agree on it.
struct context_source {
	uint32_t event, moment;
	int32_t pid, tid;
	uint64_t cpu, time;
};

struct stint_error *tally_count(struct tally *tally, const struct window *window, size_t first, size_t end)
{
	const struct collect_options *options = tally->options;
	const struct sample *sample = &tally->seen.sample;
	tally->window = window;
	tally->seen = (struct observation){ 0 };
	struct context_source last = { .event = NO_EVENT };
	uint32_t context = NO_INDEX;
	for (size_t index = first; index < end; index++) {
		window_look_ahead(window, index, end);
		if (UNLIKELY(!window_observe(window, index, &tally->seen))) {
			tally->damaged++;
			continue;
		}
		if (!filter_spans(options->filter, sample))
			continue;
		if (UNLIKELY(options->details & EXTRA_DETAILS || options->by_weight)) {
			TRY(count_with_extras(tally));
			continue;
		}
		struct context_source source = {
			tally->seen.entry->event,
			tally->seen.moment,
			sample->pid,
			sample->tid,
			options->details & DETAIL_CPU ? sample->cpu : 0,
			options->details & DETAIL_TIME ? sample->time / options->time_slot_ns : 0,
		};
		if (UNLIKELY(source.event != last.event || source.moment != last.moment || source.pid != last.pid ||
			     source.tid != last.tid || source.cpu != last.cpu || source.time != last.time ||
			     tally->seen.task.machine_pid)) {
			struct context_key key = plain_context(tally);
			context = profile_context(&tally->profile, &key, tally->seen.moment);
			last = source;
			// Another machine may have the same pid.
			last.event = tally->seen.task.machine_pid ? NO_EVENT : last.event;
		}
		TRY(count_stack(tally, context, sample->period));
	}
	return flush_batch(tally);
}

struct profile *tally_profile(struct tally *tally)
{
	return &tally->profile;
}

void tally_add_shortfall(const struct tally *tally, struct shortfall *shortfall)
{
	shortfall->damaged += tally->damaged;
	stack_ends_add(&shortfall->stacks, &tally->unwinder.ends);
}
