#include "profile/shares.h"

#include "profile/pile_counts.h"

enum {
	/// Stacks and piles are translated in this many parts of each share, so that one large share keeps all at work.
	PARTS = 4
};

struct joining {
	struct profile *into, *shares;
	unsigned count;
	/// The share with the most frames, which keeps their indexes and those of its contexts.
	unsigned largest;
	struct translation translations[MOST_WORKERS];
	/// Where each share's stacks and piles start in the whole.
	size_t first_stacks[MOST_WORKERS], first_piles[MOST_WORKERS];
};

static void joining_release(struct joining *joining)
{
	for (size_t i = 0; i < joining->count; i++) {
		translation_release(&joining->translations[i]);
		profile_release(&joining->shares[i]);
	}
}

static struct stint_error *translate_part(void *context, size_t task, unsigned worker)
{
	struct joining *joining = context;
	size_t number = task / PARTS, part = task % PARTS;
	const struct profile *share = &joining->shares[number];
	const struct translation *to = number == joining->largest ? NULL : &joining->translations[number];
	for (size_t i = share->stacks.count * part / PARTS; i < share->stacks.count * (part + 1) / PARTS; i++) {
		struct stack stack = joining->into->stacks.items[joining->first_stacks[number] + i] = share->stacks.items[i];
		for (size_t at = 0; to && at < stack.depth; at++)
			((uint32_t *)stack.frames)[at] = to->frames.items[stack.frames[at]];
	}
	for (size_t i = share->piles.count * part / PARTS; i < share->piles.count * (part + 1) / PARTS; i++) {
		struct pile *pile = &joining->into->piles.items[joining->first_piles[number] + i];
		*pile = share->piles.items[i];
		if (to) {
			pile->key.context = to->contexts.items[pile->key.context];
			pile->key.leaf = to->frames.items[pile->key.leaf];
		}
		pile->key.stack = joining->first_stacks[stack_worker(pile->key.stack, joining->count)] +
				  stack_index(pile->key.stack, joining->count);
	}
	return NULL;
}

static struct stint_error *join_frames(struct joining *joining)
{
	struct profile *into = joining->into, *largest = &joining->shares[joining->largest];
	struct profile rest = { .stacks = largest->stacks, .piles = largest->piles, .arena = largest->arena };
	*into = (struct profile){ .frames = largest->frames, .contexts = largest->contexts, .traces = largest->traces };
	*largest = rest;
	for (struct profile *share = joining->shares; share < joining->shares + joining->count; share++) {
		TRY(profile_translate(into, share, &joining->translations[share - joining->shares]));
		SET_RELEASE(&share->frames);
		arena_adopt(&into->arena, &share->arena);
	}
	return NULL;
}

struct stint_error *profile_join(struct profile *into, struct profile *shares, struct workers *workers)
{
	SCOPED(joining) joining = { into, shares, workers_count(workers) };
	size_t stacks = 0, piles = 0;
	for (unsigned i = 0; i < joining.count; i++) {
		joining.largest = shares[i].frames.count > shares[joining.largest].frames.count ? i : joining.largest;
		joining.first_stacks[i] = stacks;
		joining.first_piles[i] = piles;
		stacks += shares[i].stacks.count;
		piles += shares[i].piles.count;
		table_release(&shares[i].stacks.table);
		table_release(&shares[i].piles.table);
	}
	TRY(join_frames(&joining));
	TRY_ALLOC(MAX(stacks, piles) < NO_INDEX && VECTOR_RESERVE(&into->stacks, stacks) && VECTOR_RESERVE(&into->piles, piles));
	TRY(workers_run(workers, (size_t)joining.count * PARTS, translate_part, &joining));
	into->stacks.count = stacks;
	into->piles.count = piles;
	return NULL;
}
