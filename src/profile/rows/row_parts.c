#include "profile/rows/row_parts.h"

struct summing {
	const struct pile_order *order;
	struct class_slot *slots;
	struct row_parts *parts;
	/// The place of the first part, and that of the first with this class of contexts and this event.
	uint32_t first_place, first_alike;
	uint32_t context_class, event;
};

/// The parts must have room for one more.
static inline struct row_part *part_of(const struct summing *summing, uint32_t frame_class)
{
	struct class_slot *slot = &summing->slots[frame_class];
	struct row_parts *parts = summing->parts;
	if (UNLIKELY(slot->place <= summing->first_alike)) {
		parts->items[parts->count++] =
			(struct row_part){ { { 0 } }, summing->context_class, frame_class, summing->event };
		slot->place = summing->first_place + parts->count;
	}
	return &parts->items[slot->place - 1 - summing->first_place];
}

/// A pile counts once in a row, however many of its frames are in that.
static inline void add_to_children(const struct summing *summing, uint32_t frame_class, uint32_t stamp, uint64_t period)
{
	part_of(summing, frame_class)->measures.children += summing->slots[frame_class].pile == stamp ? 0 : period;
	summing->slots[frame_class].pile = stamp;
}

static void add_without_chain(struct summing summing, const struct pile *pile, uint32_t stamp)
{
	const struct pile_order *order = summing.order;
	const uint64_t period = pile->sum.period;
	add_to_children(&summing, order->classes.as_leaf[pile->key.leaf], stamp, period);
	if (!order->rows->request->children)
		return;
	const uint32_t *classes = order->classes.in_chain;
	const struct stack stack = order->rows->profile->stacks.items[pile->key.stack];
	if (pile->key.chain_has_leaf)
		add_to_children(&summing, classes[pile->key.leaf], stamp, period);
	for (size_t i = 0; i < stack.depth; i++)
		add_to_children(&summing, classes[stack.frames[i]], stamp, period);
}

static void add_with_chain(struct summing summing, const struct pile *pile, uint32_t stamp)
{
	const struct pile_order *order = summing.order;
	const uint32_t depth = chain_depth(order->rows->profile, pile), steps = steps_of(order, pile);
	for (uint32_t step = 0, start; step < steps; step++) {
		uint32_t frame_class = class_at_step(order, pile, step, &start);
		if (summing.slots[frame_class].pile == stamp)
			continue;
		add_to_children(&summing, frame_class, stamp, pile->sum.period);
		struct row_part *part = part_of(&summing, frame_class);
		part->chain_count++;
		part->depth =
			MAX(part->depth, order->rows->request->chain_order == CALLER_FIRST ? start + 1 : depth - start);
	}
}

struct stint_error *row_parts_make(struct part_maker *maker, const struct pile_order *order, size_t first, size_t end,
				   struct row_parts *parts)
{
	const struct profile *profile = order->rows->profile;
	if (!maker->slots || maker->places > INT32_MAX) {
		free(maker->slots);
		*maker = (struct part_maker){ calloc(order->classes.frames.count + 1, sizeof(*maker->slots)) };
		TRY_ALLOC(maker->slots);
	}
	parts->count = 0;
	struct summing summing = { order, maker->slots, parts, maker->places, .context_class = NO_INDEX };
	for (size_t position = first; position < end; position++) {
		pile_look_ahead(order, position);
		const struct pile *pile = &profile->piles.items[order->piles.items[position]];
		uint32_t context_class = order->classes.of_context[pile->key.context];
		uint32_t event = profile->contexts.items[pile->key.context].key.event;
		if (context_class != summing.context_class || event != summing.event) {
			summing.context_class = context_class;
			summing.event = event;
			summing.first_alike = summing.first_place + parts->count;
		}
		TRY_ALLOC(parts->count < INT32_MAX / 2 && VECTOR_RESERVE(parts, steps_of(order, pile)));
		if (gives_chain(order, pile))
			add_with_chain(summing, pile, position + 1);
		else
			add_without_chain(summing, pile, position + 1);

		measures_add_pile(&part_of(&summing, order->classes.as_leaf[pile->key.leaf])->measures, profile, pile);
	}
	maker->places += parts->count;
	return NULL;
}
