#include "analysis/stacks.h"

#include "stream/walk_chains.h"

struct stint_error *call_stacks_add(struct call_stacks *stacks, const struct call_frame *frames, size_t count,
				    const struct call_stack **out)
{
	*out = NULL;
	if (!count)
		return NULL;
	size_t size = count * sizeof(*frames);
	uint64_t hash = hash_bytes(frames, size);
	uint32_t found =
		TABLE_FIND(&stacks->table, hash, at,
			   stacks->items[at]->count == count && !memcmp(stacks->items[at]->frames, frames, size));
	if (found != TABLE_NONE) {
		*out = stacks->items[found];
		return NULL;
	}
	struct call_stack *stack = arena_alloc(&stacks->arena, sizeof(*stack) + size);
	TRY_ALLOC(stack && VECTOR_PUSH(stacks, stack) && table_insert(&stacks->table, hash, stacks->count - 1));
	stack->count = count;
	memcpy(stack->frames, frames, size);
	*out = stack;
	return NULL;
}

static struct stint_error *add_frame(struct call_stacks *stacks, const struct slice *slice,
				     const struct observation *seen, uint16_t mode, uint64_t address)
{
	struct place place = window_place(slice->window, seen, mode, address);
	const struct symbol *symbol = place_symbol(&place);
	if (!stacks->frames.count)
		TRY(walker_count_name(slice->walker, seen, place.binary, symbol));
	const struct call_frame frame = { symbol ? binary_symbol_name(place.binary, symbol) : UNKNOWN_NAME,
					  place.binary ? binary_short_name(place.binary) : UNKNOWN_NAME };
	TRY_ALLOC(VECTOR_PUSH(&stacks->frames, frame));
	return NULL;
}

struct stint_error *call_stacks_find(struct call_stacks *stacks, const struct slice *slice,
				     const struct observation *seen, size_t most, const struct call_stack **out)
{
	*out = NULL;
	if (!most || !has_chains(&seen->format->attr))
		return NULL;
	struct words chain;
	TRY(walker_chain(slice->walker, slice->window, seen, &chain));
	stacks->frames.count = 0;
	struct chain_walk walk = chain_walk(chain);
	for (uint64_t address; chain_next(&walk, &address);)
		if (stacks->frames.count < most)
			TRY(add_frame(stacks, slice, seen, walk.mode, address));
	if (walk.broken || !stacks->frames.count) {
		stacks->frames.count = 0;
		TRY(add_frame(stacks, slice, seen, seen->sample.mode, seen->sample.ip));
	}
	return call_stacks_add(stacks, stacks->frames.items, stacks->frames.count, out);
}

void call_stacks_release(struct call_stacks *stacks)
{
	SET_RELEASE(stacks);
	arena_release(&stacks->arena);
	VECTOR_RELEASE(&stacks->frames);
}
