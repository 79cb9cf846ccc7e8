#include "profile/collect/shares.h"

#include "profile/collect/pile_counts.h"

enum {
	/// Stacks and piles are copied and translated in this many parts of each share, so that one large share keeps
	/// all at work.
	PARTS = 4
};

/// By a share's own indexes, those in the whole.
struct translation {
	VECTOR(uint32_t) frames, contexts;
};

/// Where a share's things are in the whole.
struct placement {
	struct translation to;
	size_t first_stack, first_pile;
};

struct joining {
	struct profile *into, *shares;
	unsigned count;
	/// The share whose frames and contexts keep their indexes.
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

/// Gives each share's stacks and piles their places in the whole, and leaves the copying.
static struct stint_error *place_shares(struct joining *joining)
{
	struct profile *into = joining->into;
	size_t stacks = 0, piles = 0;
	for (unsigned i = 0; i < joining->count; i++) {
		struct profile *share = &joining->shares[i];
		struct placement *placement = &joining->placements[i];
		if (i != joining->largest) {
			TRY(intern_share(into, share, &placement->to));
			SET_RELEASE(&share->frames);
			arena_adopt(&into->arena, &share->arena);
		}
		placement->first_stack = stacks;
		placement->first_pile = piles;
		stacks += share->stacks.count;
		piles += share->piles.count;
	}
	TRY_ALLOC(MAX(stacks, piles) < NO_INDEX && VECTOR_RESERVE(&into->stacks, stacks) &&
		  VECTOR_RESERVE(&into->piles, piles));
	into->stacks.count = stacks;
	into->piles.count = piles;
	return NULL;
}

static struct stint_error *translate_part(void *context, size_t task, unsigned worker)
{
	const struct joining *joining = context;
	size_t number = task / PARTS, part = task % PARTS;
	const struct placement *own = &joining->placements[number];
	const struct translation *to = number == joining->largest ? NULL : &own->to;
	const struct profile *from = &joining->shares[number];
	for (size_t i = from->stacks.count * part / PARTS; i < from->stacks.count * (part + 1) / PARTS; i++) {
		struct stack stack = joining->into->stacks.items[own->first_stack + i] = from->stacks.items[i];
		for (size_t at = 0; to && at < stack.depth; at++)
			((uint32_t *)stack.frames)[at] = to->frames.items[stack.frames[at]];
	}
	for (size_t i = from->piles.count * part / PARTS; i < from->piles.count * (part + 1) / PARTS; i++) {
		struct pile *pile = &joining->into->piles.items[own->first_pile + i];
		struct pile_key *key = &pile->key;
		*pile = from->piles.items[i];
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
	struct profile *largest = &shares[joining.largest];
	*into = (struct profile){ largest->frames, .contexts = largest->contexts, .traits = largest->traits,
				  .arena = largest->arena };
	*largest = (struct profile){ .stacks = largest->stacks, .piles = largest->piles };
	TRY(place_shares(&joining));
	return workers_run(workers, (size_t)joining.count * PARTS, translate_part, &joining);
}
