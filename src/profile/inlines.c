#include "profile/inlines.h"

struct expansion {
	struct profile *profile;
	/// What stands for each frame in a chain is in `frames`, from its start up to the next one's.
	VECTOR(uint32_t) starts, frames;
	/// For each stack, the expanded one.
	VECTOR(uint32_t) stacks;
	VECTOR(uint32_t) chain;
	VECTOR(struct pile) piles;
};

static void expansion_release(struct expansion *expansion)
{
	VECTOR_RELEASE(&expansion->starts);
	VECTOR_RELEASE(&expansion->frames);
	VECTOR_RELEASE(&expansion->stacks);
	VECTOR_RELEASE(&expansion->chain);
	VECTOR_RELEASE(&expansion->piles);
}

static bool has_inlines(const struct frame *frame)
{
	return frame->key.source && frame->key.source->inlined;
}

static struct stint_error *expand_frame(struct expansion *expansion, uint32_t index)
{
	struct frame real = expansion->profile->frames.items[index];
	while (has_inlines(&real)) {
		struct frame inlined = { real.key, real.key.source->inlined };
		inlined.key.inlined = true;
		uint32_t inner = profile_frame(expansion->profile, &inlined);
		TRY_ALLOC(inner != NO_INDEX && VECTOR_PUSH(&expansion->frames, inner));
		real.key.source = real.key.source->caller;
		index = NO_INDEX;
	}
	index = index == NO_INDEX ? profile_frame(expansion->profile, &real) : index;
	TRY_ALLOC(index != NO_INDEX && VECTOR_PUSH(&expansion->frames, index) &&
		  VECTOR_PUSH(&expansion->starts, expansion->frames.count));
	return NULL;
}

static bool add_to_chain(struct expansion *expansion, uint32_t frame)
{
	for (size_t i = expansion->starts.items[frame]; i < expansion->starts.items[frame + 1]; i++)
		if (!VECTOR_PUSH(&expansion->chain, expansion->frames.items[i]))
			return false;
	return true;
}

/// The expanded stack of LEAF, which may be NO_INDEX, and then of a stack.
static uint32_t expand_stack(struct expansion *expansion, uint32_t leaf, uint32_t index)
{
	struct stack stack = expansion->profile->stacks.items[index];
	expansion->chain.count = 0;
	if (leaf != NO_INDEX && !add_to_chain(expansion, leaf))
		return NO_INDEX;
	for (size_t i = 0; i < stack.depth; i++)
		if (!add_to_chain(expansion, stack.frames[i]))
			return NO_INDEX;
	return expansion->chain.count == stack.depth
		       ? index
		       : profile_stack(expansion->profile, expansion->chain.items, expansion->chain.count);
}

static struct stint_error *expand_piles(struct expansion *expansion)
{
	struct profile *profile = expansion->profile;
	TRY_ALLOC(VECTOR_RESERVE(&expansion->piles, profile->piles.count));
	FOR_EACH(old, &profile->piles) {
		struct pile pile = *old;
		uint32_t *expanded = &expansion->stacks.items[pile.key.stack];
		if (pile.key.chain_has_leaf && has_inlines(&profile->frames.items[pile.key.leaf])) {
			pile.key.stack = expand_stack(expansion, pile.key.leaf, pile.key.stack);
			pile.key.chain_has_leaf = false;
		} else {
			*expanded =
				*expanded == NO_INDEX ? expand_stack(expansion, NO_INDEX, pile.key.stack) : *expanded;
			pile.key.stack = *expanded;
		}
		TRY_ALLOC(pile.key.stack != NO_INDEX);
		expansion->piles.items[expansion->piles.count++] = pile;
	}
	SET_CLEAR(&profile->piles);
	for (size_t first = 0; first < expansion->piles.count; first += PROFILE_BATCH)
		TRY(profile_add(profile, expansion->piles.items + first,
				MIN(expansion->piles.count - first, PROFILE_BATCH)));
	return NULL;
}

struct stint_error *profile_expand_inlines(struct profile *profile)
{
	bool any = false;
	FOR_EACH(frame, &profile->frames)
		any |= has_inlines(frame);
	if (!any)
		return NULL;
	SCOPED(expansion) expansion = { profile };
	TRY_ALLOC(VECTOR_PUSH(&expansion.starts, 0));
	for (size_t index = 0, count = profile->frames.count; index < count; index++)
		TRY(expand_frame(&expansion, index));
	while (expansion.stacks.count < profile->stacks.count)
		TRY_ALLOC(VECTOR_PUSH(&expansion.stacks, NO_INDEX));
	return expand_piles(&expansion);
}
