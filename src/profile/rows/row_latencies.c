#include "profile/rows/row_latencies.h"

enum {
	/// Every number up to 16 divides it.
	EXACT_UNIT = 720720
};

struct stint_error *begin_latencies(struct rows *rows, size_t events)
{
	uint64_t most = 1;
	for (size_t i = 0; i < events; i++)
		most = MAX(most, rows->totals[i].period);
	uint64_t unit = UINT64_MAX / most;
	rows->latency_unit = unit < EXACT_UNIT ? unit : unit - unit % EXACT_UNIT;
	TRY_ALLOC(rows->latency_totals = arena_zeroed(&rows->arena, events, sizeof(*rows->latency_totals)));
	FOR_EACH(pile, &rows->profile->piles)
		rows->latency_totals[rows->profile->contexts.items[pile->key.context].key.event] +=
			pile_latency(rows, pile);
	return NULL;
}

struct stint_error *add_row_latencies(struct rows *rows, const struct pile_order *order, const uint32_t *first_rows,
				      const uint32_t *frame_classes)
{
	AUTO_FREE struct class_slot *slots = calloc(order->classes.frames.count + 1, sizeof(*slots));
	TRY_ALLOC(slots);
	uint32_t known_rows = 0;
	FOR_EACH(index, &order->piles) {
		const struct pile *pile = &rows->profile->piles.items[*index];
		const uint32_t event = rows->profile->contexts.items[pile->key.context].key.event;
		const uint32_t member = event - rows->tables.items[order->tables[event]].first_event;
		const uint64_t latency = pile_latency(rows, pile);
		for (; known_rows < first_rows[order->classes.of_context[pile->key.context] + 1]; known_rows++)
			slots[frame_classes[known_rows]].place = known_rows;
		for (uint32_t step = 0, start; step < steps_of(order, pile); step++) {
			struct class_slot *slot = &slots[class_at_step(order, pile, step, &start)];
			struct measures *measures = &rows->all.items[slot->place].measures[member];
			measures->latency += step ? 0 : latency;
			measures->children_latency += slot->pile == *index + 1 ? 0 : latency;
			slot->pile = *index + 1;
		}
	}
	return NULL;
}
