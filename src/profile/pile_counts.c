#include "profile/pile_counts.h"

enum {
	END_BITS = 4
};

_Static_assert(STACK_END_COUNT <= BIT(END_BITS), "the cache of chains keeps how each ends");

static uint32_t number_stack(struct pile_counts *counts, const uint32_t *frames, size_t depth)
{
	uint64_t number =
		(uint64_t)profile_stack(counts->places.profile, frames, depth) * counts->workers + counts->worker;
	return MIN(number, NO_INDEX);
}

struct stint_error *pile_counts_init(struct pile_counts *counts, const struct collect_options *options,
				     struct profile *profile)
{
	place_frames_init(&counts->places, options, profile);
	counts->empty_stack = number_stack(counts, NULL, 0);
	return counts->empty_stack != NO_INDEX ? NULL : error_no_memory();
}

void pile_counts_release(struct pile_counts *counts)
{
	place_frames_release(&counts->places);
	VECTOR_RELEASE(&counts->keys);
	VECTOR_RELEASE(&counts->frames);
	VECTOR_RELEASE(&counts->uses);
}

/// Appends the next frames of WALK to `frames` and `uses`, until those have MOST.
static struct stint_error *find_frames(struct pile_counts *counts, const struct waiting_chain *chain,
				       struct chain_walk walk, size_t most)
{
	size_t known = counts->frames.count;
	TRY_ALLOC(VECTOR_RESERVE(&counts->keys, walk.rest.count) && VECTOR_RESERVE(&counts->frames, walk.rest.count) &&
		  VECTOR_RESERVE(&counts->uses, known + walk.rest.count + 1));
	uint64_t *keys = counts->keys.items;
	const uint64_t at_return = counts->places.options->source ? KEY_FLAG : 0;
	struct scene scene = { .kind = UINT64_MAX };
	const struct keyed_span *span = NULL;
	size_t depth = 0;
	for (uint64_t address; known + depth < most && chain_next(&walk, &address); depth++) {
		if (UNLIKELY(walk.mode != scene.kind || !keyed_span_has(span, address))) {
			if (walk.mode != scene.kind)
				scene = scene_in(timeline_space(counts->timeline, &chain->task, walk.mode),
						 chain->moment, walk.mode);
			TRY_ALLOC(span = span_around(&counts->places.spans, &scene, address));
		}
		keys[depth] =
			address + span->to_key + (at_return && chain_at_return(&walk, chain->format) ? at_return : 0);
	}
	counts->frames.count = walk.broken ? 0 : known + depth;
	return walk.broken || !depth ? NULL
				     : place_frames_find(&counts->places, keys, depth, counts->frames.items + known,
							 counts->uses.items + known);
}

/// Replaces the `frames` of a chain that the kernel walked by the mended ones.
static struct stint_error *mend_frames(struct pile_counts *counts, const struct waiting_chain *chain, bool has_leaf,
				       enum pointer_use leaf_use, enum stack_end *end)
{
	size_t sound = 0, depth = counts->frames.count;
	if (!has_leaf || leaf_use < POINTER_SAVED) {
		while (sound < depth && counts->uses.items[sound] < POINTER_SAVED)
			sound++;
		sound += has_leaf;
	}
	const struct sample_setting setting = { .event = chain->format,
						.sample = &(struct sample){ .pid = chain->pid, .tid = chain->tid },
						.space = chain->task.space,
						.moment = chain->moment };
	struct words mended = chain->walked;
	TRY(unwinder_mend(counts->unwinder, &setting, sound, &mended, end));
	if (mended.bytes == chain->walked.bytes)
		return NULL;
	// The frames before the first change stay, if all were found. Changes come after a frame of the user's.
	size_t most = counts->places.options->most_frames - has_leaf,
	       passed = chain->walked.count - chain->walk.rest.count;
	size_t changed = chain->walked.count - counts->unwinder->mended.unchanged;
	struct chain_walk walk = chain->walk;
	counts->frames.count = 0;
	if (depth < most && changed <= depth) {
		counts->frames.count = depth - changed;
		passed = counts->unwinder->mended.unchanged;
		walk = (struct chain_walk){ .mode = PERF_RECORD_MISC_USER, .in_context = 1 };
	}
	walk.rest = (struct words){ mended.bytes + passed * sizeof(uint64_t), mended.count - passed };
	return find_frames(counts, chain, walk, most);
}

/// KNOWN gets the stack's number, above the bits for how it ends.
NEVER_INLINE struct stint_error *walk_chain(struct pile_counts *counts, const struct waiting_chain *chain,
					    bool has_leaf, enum pointer_use leaf_use, uint32_t *known)
{
	enum stack_end end = STACK_WHOLE;
	counts->frames.count = 0;
	TRY(find_frames(counts, chain, chain->walk, counts->places.options->most_frames - has_leaf));
	if (chain->walked.count)
		TRY(mend_frames(counts, chain, has_leaf, leaf_use, &end));
	uint32_t stack = number_stack(counts, counts->frames.items, counts->frames.count);
	TRY_ALLOC(stack < NO_INDEX >> END_BITS);
	chain_cache_add(counts->chains, chain->hash, *known = stack << END_BITS | end);
	return NULL;
}

/// The leaf is no part of a chain's hash. But one that has no frame record, or no caller, decides how it is mended.
static void hash_leaf(struct pile_counts *counts, size_t index, uint32_t leaf, enum pointer_use use)
{
	const struct frame *frame = &counts->places.profile->frames.items[leaf];
	struct chain_hash *hash = &counts->waiting[index].hash;
	uint64_t function = frame->symbol ? (uintptr_t)frame->symbol : frame->key.address;
	hash->high = hash_mix(hash->high,
			      use == POINTER_UNKNOWN || use == POINTER_GENERATED ? use : function * POINTER_USES + use);
	hash->low = hash_mix(hash->low, hash->high);
	chain_cache_prefetch(counts->chains, *hash);
}

struct stint_error *pile_counts_flush(struct pile_counts *counts)
{
	uint32_t leaves[PROFILE_BATCH];
	uint8_t uses[PROFILE_BATCH];
	TRY(place_frames_find(&counts->places, counts->leaves, counts->batched, leaves, uses));
	for (size_t i = 0; i < counts->batched; i++)
		if (UNLIKELY(uses[i] != POINTER_KEPT || !counts->waiting[i].walk.rest.count) &&
		    counts->piles[i].key.chain_has_leaf && counts->waiting[i].walked.count)
			hash_leaf(counts, i, leaves[i], uses[i]);
	for (size_t i = 0; i < counts->batched; i++) {
		struct pile_key *key = &counts->piles[i].key;
		const struct waiting_chain *chain = &counts->waiting[i];
		key->leaf = leaves[i];
		if (key->stack != NO_INDEX)
			continue;
		uint32_t known = chain_cache_find(counts->chains, chain->hash);
		if (known == NO_INDEX)
			TRY(walk_chain(counts, chain, key->chain_has_leaf, uses[i], &known));
		key->stack = known >> END_BITS;
		if (chain->walked.count)
			stack_ends_count(&counts->unwinder->ends, chain->format, known % BIT(END_BITS),
					 counts->piles[i].sum.period);
	}
	TRY(profile_add(counts->places.profile, counts->piles, counts->batched));
	counts->batched = 0;
	place_frames_limit(&counts->places);
	return NULL;
}

static inline struct stint_error *add_pile(struct pile_counts *counts, const struct scene *scene, uint64_t address,
					   struct pile pile)
{
	const struct keyed_span *span = span_around(&counts->places.spans, scene, address);
	TRY_ALLOC(span);
	counts->leaves[counts->batched] = address + span->to_key;
	counts->piles[counts->batched++] = pile;
	return counts->batched == PROFILE_BATCH ? pile_counts_flush(counts) : NULL;
}

struct stint_error *pile_counts_add_leaf(struct pile_counts *counts, const struct scene *scene, uint64_t address,
					 uint32_t context, uint64_t period)
{
	return add_pile(counts, scene, address,
			(struct pile){ { context, .stack = counts->empty_stack }, { 1, period } });
}

struct stint_error *pile_counts_add_chain(struct pile_counts *counts, const struct window *window,
					  const struct observation *seen, uint32_t context, uint64_t period)
{
	const struct sample *sample = &seen->sample;
	// The leaf is taken off the chain, since it moves from sample to sample while its callers stay.
	struct chain_walk walk = chain_walk(sample->chain);
	bool has_leaf = chain_skip_leaf(&walk, sample);

	const struct perf_event_attr *attr = &seen->format->attr;
	bool is_walked = !has_unwound_frames(attr);
	if (UNLIKELY(is_walked > counts->places.knows_pointers))
		place_frames_know_pointers(&counts->places);
	// Events may differ in their limit on frames, and only a process's first thread has `main`.
	uint64_t manner =
		(uint64_t)(uintptr_t)attr << 8 | walk.mode << 2 | (sample->pid == sample->tid) << 1 | has_leaf;
	struct chain_hash setting = {
		hash_mix(hash_mix(0, manner), window_scene(window, seen, PERF_RECORD_MISC_KERNEL, 0).view),
		window_scene(window, seen, PERF_RECORD_MISC_USER, 0).view,
	};
	struct chain_hash hash = chain_hash_of(counts->chains, walk.rest, setting);
	chain_cache_prefetch(counts->chains, hash);
	counts->timeline = window->timeline;
	counts->waiting[counts->batched] =
		(struct waiting_chain){ hash,	      walk,
					seen->task,   seen->format,
					seen->moment, { sample->chain.bytes, is_walked ? sample->chain.count : 0 },
					sample->pid,  sample->tid };
	struct scene scene = window_scene(window, seen, sample->mode, sample->mode);
	return add_pile(counts, &scene, sample->ip, (struct pile){ { context, 0, NO_INDEX, has_leaf }, { 1, period } });
}
