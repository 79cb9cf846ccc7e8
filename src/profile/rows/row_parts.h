// What a run of piles adds to the rows. Workers sum runs of their own, and the caller adds up the parts.
#pragma once

#include "profile/rows/classes.h"
#include "profile/rows/rows.h"

/// What all workers share, and none changes.
struct pile_order {
	const struct rows *rows;
	struct classification classes;
	/// By event.
	uint32_t *tables;
	/// The piles that the filter shows, by class of context and then by event.
	VECTOR(uint32_t) piles;
};

struct row_part {
	struct measures measures;
	uint32_t context_class, frame_class, event;
	/// As in a row.
	uint32_t chain_count, depth;
};

struct row_parts {
	VECTOR_OF(struct row_part);
};

/// By class of frames: the last pile that had it, + 1, and where that was added, + 1.
struct class_slot {
	uint32_t pile, place;
};

/// One worker's. A zeroed one is ready; free its slots.
struct part_maker {
	struct class_slot *slots;
	/// Places count on from one run to the next, so that slots need no clearing.
	uint32_t places;
};

/// Replaces PARTS by those of the piles from FIRST up to END in the order.
MUST_USE struct stint_error *row_parts_make(struct part_maker *maker, const struct pile_order *order, size_t first,
					    size_t end, struct row_parts *parts);

/// Whether the rows take a pile's chain: they have chains, and its event is the one that they are of.
static inline bool gives_chain(const struct pile_order *order, const struct pile *pile)
{
	const struct rows *rows = order->rows;
	uint32_t event = rows->profile->contexts.items[pile->key.context].key.event;
	const struct row_table *table = &rows->tables.items[order->tables[event]];
	return rows->request->chains && event == table->first_event + table->main_member &&
	       chain_depth(rows->profile, pile);
}

/// A pile is added to the row of its leaf at step 0, and with `children` to those of its chain at as many more.
static inline uint32_t steps_of(const struct pile_order *order, const struct pile *pile)
{
	return 1 + (order->rows->request->children ? chain_depth(order->rows->profile, pile) : 0);
}

/// The class of frames at a step. START gets the position from which that row takes the chain.
static inline uint32_t class_at_step(const struct pile_order *order, const struct pile *pile, uint32_t step,
				     uint32_t *start)
{
	const struct profile *profile = order->rows->profile;
	bool caller_first = order->rows->request->chain_order == CALLER_FIRST;
	uint32_t from_first = step - !!step;
	*start = caller_first ? chain_depth(profile, pile) - 1 - from_first : from_first;
	return step ? order->classes.in_chain[chain_frame(profile, pile, *start)]
		    : order->classes.as_leaf[pile->key.leaf];
}

/// A pile leads to its stack, and that to its frames, so each is fetched a few piles before the one that it leads to.
ALWAYS_INLINE void pile_look_ahead(const struct pile_order *order, size_t position)
{
	const size_t step = 4, few_stacks = 512;
	const struct profile *profile = order->rows->profile;
	const uint32_t *index = order->piles.items + position;
	if (profile->stacks.count < few_stacks || position + 3 * step >= order->piles.count)
		return;
	__builtin_prefetch(&profile->piles.items[index[3 * step]]);
	const struct pile_key *key = &profile->piles.items[index[2 * step]].key;
	__builtin_prefetch(&profile->stacks.items[key->stack]);
	__builtin_prefetch(&order->classes.as_leaf[key->leaf]);
	const struct stack *stack = &profile->stacks.items[profile->piles.items[index[step]].key.stack];
	for (size_t at = 0; order->rows->request->children && at < MIN(stack->depth, 64); at += 16)
		__builtin_prefetch(stack->frames + at);
}
