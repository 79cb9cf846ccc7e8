#include "profile/rows/row_spreads.h"

#include "profile/spread.h"

struct row_sum {
	struct spread_sum sum;
	/// The last pile that it took, + 1, and the event of that.
	uint32_t pile, event;
};

struct row_sums {
	struct row_sum *items;
	size_t count;
};

static void row_sums_release(struct row_sums *sums)
{
	FOR_EACH(row, sums)
		spread_sum_release(&row->sum);
	free(sums->items);
}

struct stint_error *add_row_spreads(struct rows *rows, const struct pile_order *order, const uint32_t *first_rows,
				    const uint32_t *frame_classes)
{
	const struct profile *profile = rows->profile;
	AUTO_FREE uint32_t *row_of_class = calloc(order->classes.frames.count + 1, sizeof(*row_of_class));
	SCOPED(row_sums) sums = { calloc(rows->all.count + 1, sizeof(*sums.items)) };
	TRY_ALLOC(row_of_class && sums.items);
	sums.count = rows->all.count;
	uint32_t known_rows = 0;
	FOR_EACH(index, &order->piles) {
		const struct pile *pile = &profile->piles.items[*index];
		const struct context_key *context = &profile->contexts.items[pile->key.context].key;
		if (!key_trait(&waits_measure, context).number)
			continue;
		for (; known_rows < first_rows[order->classes.of_context[pile->key.context] + 1]; known_rows++)
			row_of_class[frame_classes[known_rows]] = known_rows;
		for (uint32_t step = 0, start; step < steps_of(order, pile); step++) {
			struct row_sum *row = &sums.items[row_of_class[class_at_step(order, pile, step, &start)]];
			TRY_ALLOC(row->pile == *index + 1 || spread_sum_add_pile(&row->sum, profile, pile));
			row->pile = *index + 1;
			row->event = context->event;
		}
	}
	FOR_EACH(sum, &sums) {
		struct row *row = &rows->all.items[sum - sums.items];
		if (sum->pile)
			TRY(spread_sum_settle(
				&sum->sum, &rows->arena,
				&row->measures[sum->event - rows->tables.items[row->table].first_event].spread));
	}
	return NULL;
}
