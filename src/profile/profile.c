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
	TRY_ALLOC(SET_ADD_MANY(&profile->frames, frames, count, indexes));
	for (size_t i = 0; i < count; i++)
		profile->frames.items[indexes[i]].symbol = frames[i].symbol;
	return NULL;
}

struct stint_error *profile_add(struct profile *profile, const struct pile *piles, size_t count)
{
	uint32_t indexes[PROFILE_BATCH];
	TRY_ALLOC(SET_ADD_MANY(&profile->piles, piles, count, indexes));
	for (size_t i = 0; i < count; i++)
		sum_add(&profile->piles.items[indexes[i]].sum, piles[i].sum);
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

uint32_t profile_copy_context(struct profile *profile, const struct context *context)
{
	struct context_key key = context->key;
	if (key.trace && !(key.trace = strings_intern(&profile->traces, key.trace, strlen(key.trace))))
		return NO_INDEX;
	return profile_context(profile, &key, context->last_seen);
}

void translation_release(struct translation *translation)
{
	VECTOR_RELEASE(&translation->frames);
	VECTOR_RELEASE(&translation->contexts);
}

struct stint_error *profile_translate(struct profile *into, const struct profile *from, struct translation *to)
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

struct stint_error *profile_merge(struct profile *into, const struct profile *from)
{
	SCOPED(translation) to = { 0 };
	AUTO_VECTOR VECTOR(uint32_t) frames = { 0 };
	AUTO_VECTOR VECTOR(uint32_t) stacks = { 0 };
	TRY(profile_translate(into, from, &to));
	FOR_EACH(stack, &from->stacks) {
		TRY_ALLOC(VECTOR_RESERVE(&frames, stack->depth));
		for (size_t i = 0; i < stack->depth; i++)
			frames.items[i] = to.frames.items[stack->frames[i]];
		uint32_t index = profile_stack(into, frames.items, stack->depth);
		TRY_ALLOC(index != NO_INDEX && VECTOR_PUSH(&stacks, index));
	}
	FOR_EACH(pile, &from->piles) {
		struct pile_key key = { to.contexts.items[pile->key.context], to.frames.items[pile->key.leaf],
					stacks.items[pile->key.stack], pile->key.chain_has_leaf };
		TRY(profile_add(into, &(struct pile){ key, pile->sum }, 1));
	}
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
