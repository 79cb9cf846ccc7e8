#include "profile/fade.h"

struct fader {
	const struct profile *from;
	struct profile *into;
	/// For each frame and stack, its index in the copy + 1, or 0.
	uint32_t *frames, *stacks;
	VECTOR(uint32_t) chain;
};

static struct stint_error *copier_init(struct fader *copier, const struct profile *from, struct profile *into)
{
	*copier = (struct fader){ from, into, calloc(from->frames.count + 1, sizeof(uint32_t)),
				  calloc(from->stacks.count + 1, sizeof(uint32_t)) };
	return copier->frames && copier->stacks ? NULL : error_no_memory();
}

static void fader_release(struct fader *copier)
{
	free(copier->frames);
	free(copier->stacks);
	VECTOR_RELEASE(&copier->chain);
}

static uint32_t copy_frame(struct fader *copier, uint32_t index)
{
	if (!copier->frames[index])
		copier->frames[index] = profile_frame(copier->into, &copier->from->frames.items[index]) + 1;
	return copier->frames[index] - 1;
}

static uint32_t copy_stack(struct fader *copier, uint32_t index)
{
	const struct stack *stack = &copier->from->stacks.items[index];
	if (!copier->stacks[index] && VECTOR_RESERVE(&copier->chain, stack->depth)) {
		for (size_t i = 0; i < stack->depth; i++)
			if ((copier->chain.items[i] = copy_frame(copier, stack->frames[i])) == NO_INDEX)
				return NO_INDEX;
		copier->stacks[index] = profile_stack(copier->into, copier->chain.items, stack->depth) + 1;
	}
	return copier->stacks[index] - 1;
}

static struct stint_error *copy_pile(struct fader *copier, struct pile pile)
{
	pile.key.context = profile_copy_context(copier->into, &copier->from->contexts.items[pile.key.context]);
	pile.key.leaf = copy_frame(copier, pile.key.leaf);
	pile.key.stack = copy_stack(copier, pile.key.stack);
	TRY_ALLOC(pile.key.context != NO_INDEX && pile.key.leaf != NO_INDEX && pile.key.stack != NO_INDEX);
	return profile_add(copier->into, &pile, 1);
}

static struct stint_error *copy_all(const struct profile *from, struct profile *into)
{
	SCOPED(fader) copier = { 0 };
	TRY(copier_init(&copier, from, into));
	FOR_EACH(pile, &from->piles)
		TRY(copy_pile(&copier, *pile));
	return NULL;
}

/// Copies all but one in ONE_IN of the samples. Where the count begins is random, so that none is spared for ever.
static struct stint_error *thin(const struct profile *from, uint64_t one_in, uint64_t random, struct profile *into)
{
	SCOPED(fader) copier = { 0 };
	TRY(copier_init(&copier, from, into));
	uint64_t counted = random % one_in;
	FOR_EACH(old, &from->piles) {
		counted += old->sum.samples;
		uint64_t kept = old->sum.samples - counted / one_in;
		counted %= one_in;
		if (kept)
			TRY(copy_pile(&copier, (struct pile){ old->key,
							      { kept, (uint64_t)((long double)old->sum.period * kept /
										 old->sum.samples) } }));
	}
	return NULL;
}

struct stint_error *profile_fade(const struct profile *old, const struct profile *fresh, uint64_t refresh,
				 struct profile *next)
{
	TRY(thin(old, FADE_ONE_IN, hash_mix(1, refresh), next));
	TRY(copy_all(fresh, next));
	while (next->piles.count > MOST_FADING_PILES) {
		SCOPED(profile) whole = *next;
		*next = (struct profile){ 0 };
		TRY(thin(&whole, 2, hash_mix(whole.piles.count, refresh), next));
	}
	return NULL;
}
