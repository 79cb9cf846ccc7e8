#include "profile/profile.h"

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
	uint32_t hash = depth ? hash_bytes(frames, size) : 0;
	uint32_t found = TABLE_FIND(&profile->stacks.table, hash, at,
				    stacks[at].depth == depth && (!depth || !memcmp(stacks[at].frames, frames, size)));
	if (found != TABLE_NONE)
		return found;
	struct stack stack = { arena_copy(&profile->arena, frames, size), depth };
	if (!stack.frames || !VECTOR_RESERVE(&profile->stacks, 1) ||
	    !table_insert(&profile->stacks.table, hash, profile->stacks.count))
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
	if (key.traits && !(key.traits = traits_copy(&profile->traits, key.traits)))
		return NO_INDEX;
	return profile_context(profile, &key, context->last_seen);
}

void profile_release(struct profile *profile)
{
	SET_RELEASE(&profile->frames);
	SET_RELEASE(&profile->stacks);
	SET_RELEASE(&profile->contexts);
	SET_RELEASE(&profile->piles);
	trait_store_release(&profile->traits);
	arena_release(&profile->arena);
}
