#include "profile/pile_counts.h"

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
}

NEVER_INLINE struct stint_error *walk_chain(struct pile_counts *counts, const struct waiting_chain *chain, size_t most,
					    uint32_t *stack)
{
	struct chain_walk walk = chain->walk;
	TRY_ALLOC(VECTOR_RESERVE(&counts->keys, walk.rest.count) && VECTOR_RESERVE(&counts->frames, walk.rest.count));
	uint64_t *keys = counts->keys.items;
	const uint64_t at_return = counts->places.options->source ? KEY_FLAG : 0;
	struct scene scene = { .kind = UINT64_MAX };
	const struct keyed_span *span = NULL;
	size_t depth = 0;
	for (uint64_t address; depth < most && chain_next(&walk, &address); depth++) {
		if (UNLIKELY(walk.mode != scene.kind || !keyed_span_has(span, address))) {
			if (walk.mode != scene.kind)
				scene = scene_in(timeline_space(counts->timeline, &chain->task, walk.mode),
						 chain->moment, walk.mode);
			TRY_ALLOC(span = span_around(&counts->places.spans, &scene, address));
		}
		keys[depth] =
			address + span->to_key + (at_return && chain_at_return(&walk, chain->format) ? at_return : 0);
	}
	depth = walk.broken ? 0 : depth;
	TRY(place_frames_find(&counts->places, keys, depth, counts->frames.items));
	TRY_ALLOC((*stack = number_stack(counts, counts->frames.items, depth)) != NO_INDEX);
	chain_cache_add(counts->chains, chain->hash, *stack);
	return NULL;
}

struct stint_error *pile_counts_flush(struct pile_counts *counts)
{
	uint32_t leaves[PROFILE_BATCH];
	TRY(place_frames_find(&counts->places, counts->leaves, counts->batched, leaves));
	for (size_t i = 0; i < counts->batched; i++) {
		struct pile_key *key = &counts->piles[i].key;
		key->leaf = leaves[i];
		if (key->stack == NO_INDEX &&
		    (key->stack = chain_cache_find(counts->chains, counts->waiting[i].hash)) == NO_INDEX)
			TRY(walk_chain(counts, &counts->waiting[i],
				       counts->places.options->most_frames - key->chain_has_leaf, &key->stack));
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

	uint64_t manner = has_unwound_frames(&seen->format->attr) << 17 | walk.mode << 1 | has_leaf;
	struct chain_hash setting = {
		hash_mix(hash_mix(0, manner), window_scene(window, seen, PERF_RECORD_MISC_KERNEL, 0).view),
		window_scene(window, seen, PERF_RECORD_MISC_USER, 0).view,
	};
	struct chain_hash hash = chain_hash_of(counts->chains, walk.rest, setting);
	chain_cache_prefetch(counts->chains, hash);
	counts->timeline = window->timeline;
	counts->waiting[counts->batched] = (struct waiting_chain){ hash, walk, seen->task, seen->format, seen->moment };
	struct scene scene = window_scene(window, seen, sample->mode, sample->mode);
	return add_pile(counts, &scene, sample->ip, (struct pile){ { context, 0, NO_INDEX, has_leaf }, { 1, period } });
}
