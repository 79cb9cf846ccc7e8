#include "profile/profile.h"

#include "base/text.h"

uint32_t profile_frame(struct profile *profile, const struct frame *frame)
{
	struct frame *interned = SET_ADD(&profile->frames, frame->key);
	if (!interned)
		return NO_INDEX;
	interned->symbol = frame->symbol;
	return interned - profile->frames.items;
}

struct stint_error *profile_frames(struct profile *profile, const struct frame *frames, size_t count, uint32_t *indexes)
{
	for (size_t i = 0; i < count; i++)
		SET_PREFETCH_SLOT(&profile->frames, frames[i].key);
	for (size_t i = 0; i < count; i++)
		SET_PREFETCH_ITEM(&profile->frames, frames[i].key);
	for (size_t i = 0; i < count; i++)
		TRY_ALLOC((indexes[i] = profile_frame(profile, &frames[i])) != NO_INDEX);
	return NULL;
}

struct stint_error *profile_add(struct profile *profile, const struct pile *piles, size_t count, uint32_t *indexes)
{
	for (size_t i = 0; i < count; i++)
		SET_PREFETCH_SLOT(&profile->piles, piles[i].key);
	for (size_t i = 0; i < count; i++)
		SET_PREFETCH_ITEM(&profile->piles, piles[i].key);
	for (size_t i = 0; i < count; i++) {
		struct pile *pile = SET_ADD(&profile->piles, piles[i].key);
		TRY_ALLOC(pile);
		sum_add(&pile->sum, piles[i].sum);
		if (indexes)
			indexes[i] = pile - profile->piles.items;
	}
	return NULL;
}

uint32_t profile_stack(struct profile *profile, const uint32_t *frames, size_t depth)
{
	size_t size = depth * sizeof(*frames);
	const struct stack *stacks = profile->stacks.items;
	struct stack stack = { .depth = depth, .hash = depth ? hash_bytes(frames, size) : 0 };
	uint32_t found = TABLE_FIND(&profile->stacks.table, stack.hash, at,
				    stacks[at].depth == depth && (!depth || !memcmp(stacks[at].frames, frames, size)));
	if (found != TABLE_NONE)
		return found;
	stack.frames = arena_copy(&profile->arena, frames, size);
	if (!stack.frames || !VECTOR_RESERVE(&profile->stacks, 1) ||
	    !table_insert(&profile->stacks.table, stack.hash, profile->stacks.count))
		return NO_INDEX;
	profile->stacks.items[profile->stacks.count] = stack;
	return profile->stacks.count++;
}

uint32_t profile_context(struct profile *profile, const struct context_key *key, uint32_t moment)
{
	struct context *context = SET_ADD(&profile->contexts, *key);
	if (!context)
		return NO_INDEX;
	context->last_seen = MAX(context->last_seen, moment);
	return context - profile->contexts.items;
}

/// Where the items of one profile are in another.
struct translation {
	VECTOR(uint32_t) frames, stacks, contexts, scratch;
};

static void translation_release(struct translation *translation)
{
	VECTOR_RELEASE(&translation->frames);
	VECTOR_RELEASE(&translation->stacks);
	VECTOR_RELEASE(&translation->contexts);
	VECTOR_RELEASE(&translation->scratch);
}

static struct stint_error *translate(struct profile *into, const struct profile *from, struct translation *to)
{
	TRY_ALLOC(VECTOR_RESERVE(&to->frames, from->frames.count));
	for (size_t i = 0; i < from->frames.count; i += PROFILE_BATCH)
		TRY(profile_frames(into, from->frames.items + i, MIN(from->frames.count - i, PROFILE_BATCH),
				   to->frames.items + i));
	FOR_EACH(context, &from->contexts) {
		struct context_key key = context->key;
		if (key.trace)
			TRY_ALLOC(key.trace = strings_intern(&into->traces, key.trace, strlen(key.trace)));
		uint32_t index = profile_context(into, &key, context->last_seen);
		TRY_ALLOC(index != NO_INDEX && VECTOR_PUSH(&to->contexts, index));
	}
	return NULL;
}

static struct pile translate_pile(const struct translation *to, const struct pile *pile)
{
	return (struct pile){ { to->contexts.items[pile->key.context], to->frames.items[pile->key.leaf],
				to->stacks.items[pile->key.stack], pile->key.chain_has_leaf },
			      pile->sum };
}

struct stint_error *profile_merge(struct profile *into, const struct profile *from)
{
	SCOPED(translation) to = { 0 };
	TRY(translate(into, from, &to));
	FOR_EACH(stack, &from->stacks) {
		TRY_ALLOC(VECTOR_RESERVE(&to.scratch, stack->depth));
		for (size_t i = 0; i < stack->depth; i++)
			to.scratch.items[i] = to.frames.items[stack->frames[i]];
		uint32_t index = profile_stack(into, to.scratch.items, stack->depth);
		TRY_ALLOC(index != NO_INDEX && VECTOR_PUSH(&to.stacks, index));
	}
	struct pile batch[PROFILE_BATCH];
	for (size_t first = 0; first < from->piles.count; first += PROFILE_BATCH) {
		size_t count = MIN(from->piles.count - first, PROFILE_BATCH);
		for (size_t i = 0; i < count; i++)
			batch[i] = translate_pile(&to, &from->piles.items[first + i]);
		TRY(profile_add(into, batch, count, NULL));
	}
	return NULL;
}

struct stint_error *profile_absorb(struct profile *into, struct profile *from)
{
	if (!from->frames.count) {
		profile_release(from);
		return NULL;
	}
	SCOPED(translation) to = { 0 };
	TRY(translate(into, from, &to));
	TRY_ALLOC(VECTOR_RESERVE(&into->stacks, from->stacks.count) && VECTOR_RESERVE(&into->piles, from->piles.count));
	arena_adopt(&into->arena, &from->arena);
	FOR_EACH(stack, &from->stacks) {
		uint32_t *frames = (uint32_t *)stack->frames;
		for (size_t i = 0; i < stack->depth; i++)
			frames[i] = to.frames.items[frames[i]];
		uint32_t index = into->stacks.count;
		TRY_ALLOC(VECTOR_PUSH(&to.stacks, index) && VECTOR_PUSH(&into->stacks, *stack));
	}
	FOR_EACH(pile, &from->piles)
		TRY_ALLOC(VECTOR_PUSH(&into->piles, translate_pile(&to, pile)));
	profile_release(from);
	return NULL;
}

void profile_release(struct profile *profile)
{
	SET_RELEASE(&profile->frames);
	SET_RELEASE(&profile->stacks);
	SET_RELEASE(&profile->contexts);
	SET_RELEASE(&profile->piles);
	strings_release(&profile->traces);
	arena_release(&profile->arena);
}
