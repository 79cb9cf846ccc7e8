// Sums a named profile's weights as they come, and widens their slots of time if there are too many.
#include "perfdata/waits.h"
#include "profile/named/named.h"

enum {
	MANY_WEIGHTS = 1 << 15,
	MOST_WEIGHTS = 400000,
	ROOM_FOR_WEIGHTS = 4 * MOST_WEIGHTS,
};

static struct stint_error *sum_weight(struct named_profile *named, struct weight weight)
{
	const struct weight *known = named->weights.items;
	uint64_t hash = hash_mix(hash_mix((uint64_t)weight.stack << 32 | weight.thread, weight.event), weight.time);
	uint32_t found = TABLE_FIND(&named->weights.table, hash, at, weights_share_cell(&known[at], &weight));
	if (found != TABLE_NONE)
		sum_add(&named->weights.items[found].sum, weight.sum);
	else
		TRY_ALLOC(VECTOR_PUSH(&named->weights, weight) &&
			  table_insert(&named->weights.table, hash, named->weights.count - 1));
	return NULL;
}

static struct stint_error *sum_in_slot(struct named_profile *named, struct weight weight)
{
	struct named_slots *slots = &named->slots;
	weight.time -= weight.time % slots->width_ns;
	// False times were rounded down to their slots too.
	if (weight.time < FIRST_FALSE_TIME - slots->width_ns) {
		slots->first = slots->end ? MIN(slots->first, weight.time) : weight.time;
		slots->end = MAX(slots->end, weight.time + slots->width_ns);
	}
	return sum_weight(named, weight);
}

/// Each width is a multiple of those before, so the result is the same whenever this happens. It stays a round number.
static struct stint_error *widen_slots(struct named_profile *named)
{
	uint64_t width = named->slots.width_ns, digit = width;
	while (digit % 10 == 0)
		digit /= 10;
	named->slots = (struct named_slots){ width * (digit == 2 ? 5 : 2), named->slots.few };
	size_t count = named->weights.count;
	SET_CLEAR(&named->weights);
	for (size_t i = 0; i < count; i++)
		TRY(sum_in_slot(named, named->weights.items[i]));
	return NULL;
}

struct stint_error *named_add_weight(struct named_profile *named, struct weight weight)
{
	const struct named_slots *slots = &named->slots;
	if (!slots->width_ns)
		return sum_weight(named, weight);
	// Room costs nothing until it is used, while each move to more would leave a hole in the heap.
	if (named->weights.count == MANY_WEIGHTS)
		TRY_ALLOC(VECTOR_RESERVE(&named->weights, ROOM_FOR_WEIGHTS));
	TRY(sum_in_slot(named, weight));
	while (named->weights.count > MOST_WEIGHTS && (slots->end - slots->first) / slots->width_ns > slots->few)
		TRY(widen_slots(named));
	return NULL;
}

void named_keep_event(struct named_profile *named, uint32_t event)
{
	size_t kept = 0;
	FOR_EACH(weight, &named->weights)
		if (weight->event == event)
			named->weights.items[kept++] = *weight;
	named->weights.count = kept;
	table_release(&named->weights.table);
}
