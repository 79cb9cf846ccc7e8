#include "profile/collect/shares.h"

#include "profile/collect/pile_counts.h"

enum {
	/// Stacks and piles are translated in this many parts of each share, so that one large share keeps all at work.
	PARTS = 4
};

/// By a share's own indexes, those in the whole.
struct translation {
	VECTOR(uint32_t) frames, contexts;
};

/// Where a share's things are in the whole.
struct placement {
	struct translation to;
	size_t first_stack, stacks, first_pile, piles;
};

struct joining {
	struct profile *into, *shares;
	unsigned count;
	/// The share that the others are added to, which keeps all its indexes.
	unsigned largest;
	struct placement placements[MOST_WORKERS + 1];
};

static void joining_release(struct joining *joining)
{
	for (size_t i = 0; i < joining->count; i++) {
		VECTOR_RELEASE(&joining->placements[i].to.frames);
		VECTOR_RELEASE(&joining->placements[i].to.contexts);
		profile_release(&joining->shares[i]);
	}
}

static struct stint_error *intern_share(struct profile *into, const struct profile *from, struct translation *to)
{
	TRY_ALLOC(VECTOR_RESERVE(&to->frames, from->frames.count));
	for (size_t i = 0; i < from->frames.count; i += PROFILE_BATCH)
		TRY(profile_frames(into, from->frames.items + i, MIN(from->frames.count - i, PROFILE_BATCH),
				   to->frames.items + i));
	FOR_EACH(context, &from->contexts) {
		uint32_t index = profile_copy_context(into, context);
		TRY_ALLOC(index != NO_INDEX && VECTOR_PUSH(&to->contexts, index));
	}
	return NULL;
}

/// Its stacks and piles still have its own indexes afterwards.
static struct stint_error *append_share(struct profile *into, struct profile *share, struct placement *placement)
{
	TRY(intern_share(into, share, &placement->to));
	SET_RELEASE(&share->frames);
	arena_adopt(&into->arena, &share->arena);
	*placement = (struct placement){ placement->to, into->stacks.count, share->stacks.count, into->piles.count,
					 share->piles.count };
	TRY_ALLOC(VECTOR_APPEND(&into->stacks, share->stacks.items, share->stacks.count) &&
		  VECTOR_APPEND(&into->piles, share->piles.items, share->piles.count) &&
		  MAX(into->stacks.count, into->piles.count) < NO_INDEX);
	profile_release(share);
	return NULL;
}

static struct stint_error *translate_part(void *context, size_t task, unsigned worker)
{
	const struct joining *joining = context;
	size_t number = task / PARTS, part = task % PARTS;
	const struct placement *own = &joining->placements[number];
	const struct translation *to = number == joining->largest ? NULL : &own->to;
	for (size_t i = own->stacks * part / PARTS; to && i < own->stacks * (part + 1) / PARTS; i++) {
		struct stack stack = joining->into->stacks.items[own->first_stack + i];
		for (size_t at = 0; at < stack.depth; at++)
			((uint32_t *)stack.frames)[at] = to->frames.items[stack.frames[at]];
	}
	for (size_t i = own->piles * part / PARTS; i < own->piles * (part + 1) / PARTS; i++) {
		struct pile_key *key = &joining->into->piles.items[own->first_pile + i].key;
		if (to) {
			key->context = to->contexts.items[key->context];
			key->leaf = to->frames.items[key->leaf];
		}
		key->stack = joining->placements[stack_worker(key->stack, joining->count - 1)].first_stack +
			     stack_index(key->stack, joining->count - 1);
	}
	return NULL;
}

struct stint_error *profile_join(struct profile *into, struct profile *shares, struct workers *workers)
{
	SCOPED(joining) joining = { into, shares, workers_count(workers) + 1 };
	for (unsigned i = 0; i < joining.count; i++) {
		joining.largest = shares[i].frames.count > shares[joining.largest].frames.count ? i : joining.largest;
		table_release(&shares[i].stacks.table);
		table_release(&shares[i].piles.table);
	}
	*into = shares[joining.largest];
	shares[joining.largest] = (struct profile){ 0 };
	joining.placements[joining.largest] =
		(struct placement){ .stacks = into->stacks.count, .piles = into->piles.count };
	for (unsigned i = 0; i < joining.count; i++)
		if (i != joining.largest)
			TRY(append_share(into, &shares[i], &joining.placements[i]));
	return workers_run(workers, (size_t)joining.count * PARTS, translate_part, &joining);
}
