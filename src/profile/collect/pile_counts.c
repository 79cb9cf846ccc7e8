#include "profile/collect/pile_counts.h"

/// The cache of chains keeps a stack's number above these two.
enum {
	END_BITS = 5,
	LEAVES_BITS = 2
};

_Static_assert(STACK_END_COUNT <= BIT(END_BITS), "the cache of chains keeps how each ends");

/// The leaf is no part of a chain's hash, but may decide how it is mended. These are the leaves for which a stack
/// holds.
enum leaves {
	ANY_LEAF,
	INNER_FUNCTIONS,
	LEAVES_THAT_KEEP_POINTER,
	/// It is found by a hash with the leaf's function.
	ONE_FUNCTION,
};

/// A sample's innermost frame, unless that is still on its chain.
struct chain_leaf {
	uint64_t key;
	uint32_t frame;
	uint8_t use;
	bool is_apart;
};

static uint32_t number_stack(struct pile_counts *counts, const uint32_t *frames, size_t depth)
{
	uint64_t number = (uint64_t)profile_stack(counts->places.profile, frames, depth) * counts->workers +
			  counts->walker->number;
	return MIN(number, NO_INDEX);
}

struct stint_error *pile_counts_init(struct pile_counts *counts, const struct collect_options *options,
				     struct profile *profile)
{
	place_frames_init(&counts->places, options, profile);
	place_frames_share_keys(&counts->places);
	counts->truncated_frame = NO_INDEX;
	counts->empty_stack = number_stack(counts, NULL, 0);
	return counts->empty_stack != NO_INDEX ? NULL : error_no_memory();
}

void pile_counts_release(struct pile_counts *counts)
{
	place_frames_release(&counts->places);
	VECTOR_RELEASE(&counts->keys);
	VECTOR_RELEASE(&counts->addresses);
	VECTOR_RELEASE(&counts->frames);
	VECTOR_RELEASE(&counts->uses);
}

/// Appends the next frames of WALK to `frames` and `uses`, until those have MOST.
static struct stint_error *find_frames(struct pile_counts *counts, const struct waiting_chain *chain,
				       struct chain_walk walk, size_t most)
{
	size_t known = counts->frames.count;
	TRY_ALLOC(VECTOR_RESERVE(&counts->keys, walk.rest.count) &&
		  VECTOR_RESERVE(&counts->addresses, walk.rest.count) &&
		  VECTOR_RESERVE(&counts->frames, walk.rest.count) &&
		  VECTOR_RESERVE(&counts->uses, known + walk.rest.count + 1));
	uint64_t *keys = counts->keys.items, *addresses = counts->addresses.items;
	const uint64_t at_return = counts->places.options->source ? KEY_FLAG : 0;
	struct scene scene = { .kind = UINT64_MAX };
	const struct keyed_span *span = NULL;
	size_t depth = 0;
	for (uint64_t address; known + depth < most && chain_next(&walk, &address); depth++) {
		if (UNLIKELY(walk.mode != scene.kind || !keyed_span_has(span, address))) {
			if (walk.mode != scene.kind)
				scene = scene_in(timeline_space(counts->timeline, &chain->origin->task, walk.mode),
						 chain->origin->moment, walk.mode);
			TRY_ALLOC(span = span_around(&counts->places.spans, &scene, address));
		}
		addresses[depth] = address;
		keys[depth] = address + span->to_key +
			      (at_return && chain_at_return(&walk, chain->origin->format) ? at_return : 0);
	}
	counts->frames.count = walk.broken ? 0 : known + depth;
	return walk.broken || !depth ? NULL
				     : place_frames_find(&counts->places, keys, addresses, depth,
							 counts->frames.items + known, counts->uses.items + known);
}

static enum pointer_use pointer_use_of_leaf(struct pile_counts *counts, struct chain_leaf leaf)
{
	return place_frames_use(&counts->places, leaf.key, leaf.frame, leaf.use);
}

/// How many frames are sound, from the leaf on.
static size_t count_sound(struct pile_counts *counts, struct chain_leaf leaf, bool *is_in_passing)
{
	if (leaf.is_apart && !walker_finds_sound(counts->walker, pointer_use_of_leaf(counts, leaf)))
		return 0;
	const uint8_t *uses = counts->uses.items;
	for (size_t i = 0, depth = counts->frames.count; i < depth; i++) {
		if (LIKELY(uses[i] == POINTER_KEPT + 1))
			continue;
		enum pointer_use use =
			place_frames_use(&counts->places, counts->keys.items[i], counts->frames.items[i], uses[i]);
		// Only the user's innermost frame can be in passing. A return address is one past its call.
		if (!walker_finds_sound(counts->walker, use) ||
		    (use == POINTER_IN_PASSING && (leaf.is_apart || *is_in_passing)))
			return i + leaf.is_apart;
		*is_in_passing |= use == POINTER_IN_PASSING;
	}
	return counts->frames.count + leaf.is_apart;
}

static enum leaves leaves_of(struct pile_counts *counts, const struct chain_verdict *verdict, struct chain_leaf leaf,
			     bool has_gaps_mended)
{
	if (!leaf.is_apart || (verdict->reach == FOR_ANY_LEAF && !has_gaps_mended))
		return ANY_LEAF;
	if (verdict->reach == FOR_INNER_FUNCTIONS)
		return INNER_FUNCTIONS;
	return verdict->reach == FOR_ANY_LEAF && walker_finds_sound(counts->walker, pointer_use_of_leaf(counts, leaf))
		       ? LEAVES_THAT_KEEP_POINTER
		       : ONE_FUNCTION;
}

/// As find_frames(). Most often all that is left of a mended chain is its last mark, whose frame is always the same.
static struct stint_error *find_mended_frames(struct pile_counts *counts, const struct waiting_chain *chain,
					      struct chain_walk walk, size_t most)
{
	size_t depth = counts->frames.count;
	if (walk.rest.count != 1 || word_at(walk.rest, 0) != TRUNCATED_FRAME || depth >= most)
		return find_frames(counts, chain, walk, most);
	if (counts->truncated_frame != NO_INDEX)
		return VECTOR_PUSH(&counts->frames, counts->truncated_frame) ? NULL : error_no_memory();
	TRY(find_frames(counts, chain, walk, most));
	counts->truncated_frame = counts->frames.items[depth];
	return NULL;
}

/// Replaces the `frames` of a chain that the kernel walked by the mended ones.
static struct stint_error *mend_frames(struct pile_counts *counts, const struct waiting_chain *chain,
				       struct chain_leaf leaf, enum stack_end *end, enum leaves *leaves)
{
	const struct sample_setting setting = { .event = chain->origin->format,
						.sample = &(struct sample){ .pid = chain->origin->pid,
									    .tid = chain->origin->tid },
						.space = chain->origin->task.space,
						.moment = chain->origin->moment };
	struct judged_chain judged;
	TRY(walker_judge(counts->walker, &setting, chain->walked, &judged));
	bool is_in_passing = false, has_leaf = leaf.is_apart;
	size_t depth = counts->frames.count;
	TRY(walker_mend(counts->walker, &judged, judged.mends_gaps ? count_sound(counts, leaf, &is_in_passing) : 0));
	*end = judged.verdict.end == STACK_WHOLE && is_in_passing ? STACK_IN_PASSING : judged.verdict.end;
	*leaves = leaves_of(counts, &judged.verdict, leaf, judged.mends_gaps);
	const struct words mended = judged.words;
	if (mended.bytes == chain->walked.bytes)
		return NULL;
	// The frames before the first change stay, if all were found. Changes come after a frame of the user's.
	size_t most = counts->places.options->most_frames - has_leaf,
	       passed = chain->walked.count - chain->walk.rest.count;
	size_t changed = chain->walked.count - judged.unchanged;
	struct chain_walk walk = chain->walk;
	counts->frames.count = 0;
	if (depth < most && changed <= depth) {
		counts->frames.count = depth - changed;
		passed = judged.unchanged;
		walk = (struct chain_walk){ .mode = PERF_RECORD_MISC_USER, .in_context = 1 };
	}
	walk.rest = (struct words){ mended.bytes + passed * sizeof(uint64_t), mended.count - passed };
	return find_mended_frames(counts, chain, walk, most);
}

/// KNOWN gets what the cache is to keep.
NEVER_INLINE struct stint_error *walk_chain(struct pile_counts *counts, const struct waiting_chain *chain,
					    struct chain_leaf leaf, uint32_t *known)
{
	enum stack_end end = STACK_WHOLE;
	enum leaves leaves = ANY_LEAF;
	counts->frames.count = 0;
	TRY(find_frames(counts, chain, chain->walk, counts->places.options->most_frames - leaf.is_apart));
	if (chain->walked.count)
		TRY(mend_frames(counts, chain, leaf, &end, &leaves));
	uint32_t stack = number_stack(counts, counts->frames.items, counts->frames.count);
	TRY_ALLOC(stack < NO_INDEX >> (END_BITS + LEAVES_BITS));
	*known = (stack << END_BITS | end) << LEAVES_BITS | leaves;
	return NULL;
}

NEVER_INLINE struct stint_error *find_by_leaf(struct pile_counts *counts, const struct waiting_chain *chain,
					      struct chain_leaf leaf, uint32_t *known)
{
	const struct frame *frame = &counts->places.profile->frames.items[leaf.frame];
	if (*known % BIT(LEAVES_BITS) == INNER_FUNCTIONS && is_inner_function(frame->key.binary, frame->symbol))
		return NULL;
	enum pointer_use use = pointer_use_of_leaf(counts, leaf);
	if (*known % BIT(LEAVES_BITS) == LEAVES_THAT_KEEP_POINTER && walker_finds_sound(counts->walker, use))
		return NULL;
	uint64_t function = frame->symbol ? (uintptr_t)frame->symbol : frame->key.address;
	struct chain_hash hash = chain->hash;
	hash.high = hash_mix(hash.high, function * POINTER_USES + use);
	hash.low = hash_mix(hash.low, hash.high);
	if ((*known = chain_cache_find(counts->chains, hash)) != NO_INDEX)
		return NULL;
	TRY(walk_chain(counts, chain, leaf, known));
	chain_cache_add(counts->chains, hash, *known);
	return NULL;
}

static inline struct stint_error *find_stack(struct pile_counts *counts, const struct waiting_chain *chain,
					     struct chain_leaf leaf, struct pile *pile)
{
	uint32_t known = chain_cache_find(counts->chains, chain->hash);
	enum leaves leaves = known % BIT(LEAVES_BITS);
	if (known == NO_INDEX) {
		TRY(walk_chain(counts, chain, leaf, &known));
		chain_cache_add(counts->chains, chain->hash, known);
	} else if (leaves != ANY_LEAF && (leaves != LEAVES_THAT_KEEP_POINTER || leaf.use != POINTER_KEPT + 1)) {
		TRY(find_by_leaf(counts, chain, leaf, &known));
	}
	pile->key.stack = known >> (END_BITS + LEAVES_BITS);
	if (!chain->walked.count)
		return NULL;
	enum stack_end end = (known >> LEAVES_BITS) % BIT(END_BITS);
	if (UNLIKELY(leaf.use != POINTER_KEPT + 1) && end == STACK_WHOLE && leaf.is_apart &&
	    counts->walker->mending == MEND_SPARINGLY && pointer_use_of_leaf(counts, leaf) == POINTER_IN_PASSING)
		end = STACK_IN_PASSING;
	walker_count_end(counts->walker, chain->origin->format, end, pile->sum.period);
	return NULL;
}

struct stint_error *pile_counts_flush(struct pile_counts *counts)
{
	uint32_t leaves[PROFILE_BATCH];
	uint8_t uses[PROFILE_BATCH];
	for (size_t i = 0; i < counts->batched; i++)
		if (counts->piles[i].key.stack == NO_INDEX)
			chain_cache_prefetch(counts->chains, counts->waiting[i].hash);
	TRY(place_frames_find(&counts->places, counts->leaves, counts->leaf_addresses, counts->batched, leaves, uses));
	for (size_t i = 0; i < counts->batched; i++) {
		struct pile *pile = &counts->piles[i];
		pile->key.leaf = leaves[i];
		if (pile->key.stack == NO_INDEX)
			TRY(find_stack(
				counts, &counts->waiting[i],
				(struct chain_leaf){ counts->leaves[i], leaves[i], uses[i], pile->key.chain_has_leaf },
				pile));
	}
	TRY(profile_add(counts->places.profile, counts->piles, counts->batched));
	counts->batched = 0;
	place_frames_limit(&counts->places);
	return NULL;
}

ALWAYS_INLINE struct stint_error *add_pile(struct pile_counts *counts, const struct scene *scene, uint64_t address,
					   struct pile pile)
{
	const struct keyed_span *span = span_around(&counts->places.spans, scene, address);
	TRY_ALLOC(span);
	counts->leaves[counts->batched] = address + span->to_key;
	counts->leaf_addresses[counts->batched] = address;
	counts->piles[counts->batched++] = pile;
	return counts->batched == PROFILE_BATCH ? pile_counts_flush(counts) : NULL;
}

struct stint_error *pile_counts_add_leaf(struct pile_counts *counts, const struct scene *scene, uint64_t address,
					 uint32_t context, uint64_t period)
{
	return add_pile(counts, scene, address,
			(struct pile){ { context, .stack = counts->empty_stack }, { 1, period } });
}

/// All that decides a chain's stack besides its callers, which are in MODE.
static inline struct chain_hash setting_of(const struct window *window, const struct observation *seen, uint16_t mode,
					   bool has_leaf)
{
	// Events may differ in their limit on frames, and only a process's first thread has `main`.
	uint64_t manner = (uint64_t)(uintptr_t)&seen->format->attr << 8 | mode << 2 |
			  (seen->sample.pid == seen->sample.tid) << 1 | has_leaf;
	return (struct chain_hash){
		hash_mix(hash_mix(0, manner), window_scene(window, seen, PERF_RECORD_MISC_KERNEL, 0).view),
		window_scene(window, seen, PERF_RECORD_MISC_USER, 0).view,
	};
}

/// It lasts until the next flush, if a sample is added.
static inline const struct chain_origin *keep_origin(struct pile_counts *counts, const struct window *window,
						     const struct observation *seen)
{
	counts->timeline = window->timeline;
	struct chain_origin *origin = &counts->origins[counts->batched];
	*origin = (struct chain_origin){ seen->task, seen->format, seen->moment, seen->sample.pid, seen->sample.tid };
	return origin;
}

/// Member by member, since a copy of the whole would wait for its parts to be stored.
ALWAYS_INLINE void keep_chain(struct pile_counts *counts, const struct chain_origin *origin, struct chain_hash setting,
			      struct chain_walk walk, struct words walked)
{
	struct waiting_chain *chain = &counts->waiting[counts->batched];
	chain->origin = origin;
	chain->walked = walked;
	chain->walk.rest = walk.rest;
	chain->walk.mode = walk.mode;
	chain->walk.broken = walk.broken;
	chain->walk.in_context = walk.in_context;
	chain->hash = chain_hash_of(counts->chains, walk.rest, setting);
}

struct stint_error *pile_counts_add_chain(struct pile_counts *counts, const struct window *window,
					  const struct observation *seen, uint32_t context, uint64_t period)
{
	const struct sample *sample = &seen->sample;
	// The leaf is taken off the chain, since it moves from sample to sample while its callers stay.
	struct chain_walk walk = chain_walk(sample->chain);
	bool has_leaf = chain_skip_leaf(&walk, sample);
	keep_chain(counts, keep_origin(counts, window, seen), setting_of(window, seen, walk.mode, has_leaf), walk,
		   (struct words){ sample->chain.bytes, has_walked_chains(seen->format) ? sample->chain.count : 0 });
	struct scene scene = window_scene(window, seen, sample->mode, sample->mode);
	return add_pile(counts, &scene, sample->ip, (struct pile){ { context, 0, NO_INDEX, has_leaf }, { 1, period } });
}

/// What the samples of a run have in common.
struct chain_run {
	struct sample_layout layout;
	uint64_t thread, from, time;
	uint32_t event;
};

/// The chain of an entry that goes on with the run, or else none. It is whole, and has a marker and the leaf first.
ALWAYS_INLINE struct words chain_in_run(const struct chain_run *run, const struct entry *entry)
{
	const uint8_t *record = entry->record, *words = record + run->layout.head_size + sizeof(uint64_t);
	if (entry->event != run->event || entry->time - run->from >= run->time ||
	    record_mode(record) != PERF_RECORD_MISC_USER || load_u64(record + run->layout.tid) != run->thread ||
	    record_size(record) < run->layout.head_size + 3 * sizeof(uint64_t))
		return (struct words){ 0 };
	struct words chain = { words, load_u64(words - sizeof(uint64_t)) };
	uint64_t ip = load_u64(record + run->layout.ip);
	bool fits = chain.count >= 2 && chain.count <= (record + record_size(record) - words) / sizeof(uint64_t) &&
		    word_at(chain, 0) == (uint64_t)PERF_CONTEXT_USER && word_at(chain, 1) == ip &&
		    ip < (uint64_t)PERF_CONTEXT_MAX;
	return fits ? chain : (struct words){ 0 };
}

struct stint_error *pile_counts_add_run(struct pile_counts *counts, struct slice *slice, const struct observation *seen,
					uint32_t context)
{
	const struct window *window = slice->window;
	const struct recorded_event *format = seen->format;
	if (!format->layout.ip || !format->layout.tid || !has_walked_chains(format) ||
	    (format->attr.sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN)) != PERF_SAMPLE_CALLCHAIN ||
	    has_link_register(&format->attr))
		return NULL;
	const struct chain_run run = { format->layout, load_u64(seen->sample.record + format->layout.tid),
				       seen->steady_from, seen->steady_for, seen->entry->event };
	const struct entry *entry = window->entries.items + slice->index, *end = window->entries.items + slice->end;
	if (entry == end || !chain_in_run(&run, entry).count)
		return NULL;
	const struct chain_hash setting = setting_of(window, seen, PERF_RECORD_MISC_USER, true);
	const struct scene scene = window_scene(window, seen, PERF_RECORD_MISC_USER, PERF_RECORD_MISC_USER);
	const struct chain_origin *origin = NULL;
	for (struct words chain; entry < end && (chain = chain_in_run(&run, entry)).count; entry++) {
		if (UNLIKELY(!origin || !counts->batched))
			origin = keep_origin(counts, window, seen);
		struct words callers = { chain.bytes + 2 * sizeof(uint64_t), chain.count - 2 };
		keep_chain(counts, origin, setting,
			   (struct chain_walk){ callers, PERF_RECORD_MISC_USER, .in_context = 1 }, chain);
		uint64_t period = run.layout.period ? load_u64(entry->record + run.layout.period) : seen->sample.period;
		TRY(add_pile(counts, &scene, word_at(chain, 1),
			     (struct pile){ { context, 0, NO_INDEX, true }, { 1, period } }));
	}
	slice->index = entry - window->entries.items;
	return NULL;
}
