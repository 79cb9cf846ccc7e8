#include "profile/rows/hierarchy.h"

#include "profile/rows/order.h"
#include "profile/spread.h"

/// The rows that have one value of a key.
struct group {
	struct key_value key;
	struct row *members;
	size_t count;
};

struct nesting {
	const struct rows *rows;
	const struct row_table *table;
	const struct columns *keys;
	double least_percent;
	struct hierarchy *hierarchy;
};

/// The groups of one level, and a row that sums each.
struct level {
	SET(struct group) groups;
	VECTOR(struct row) sums;
};

static void level_release(struct level *level)
{
	SET_RELEASE(&level->groups);
	VECTOR_RELEASE(&level->sums);
}

static struct stint_error *sum_members(struct nesting *nesting, const struct group *group, struct row *row)
{
	size_t events = nesting->table->event_count;
	*row = (struct row){ group->members->subject, .table = group->members->table };
	TRY_ALLOC(row->measures = arena_zeroed(&nesting->hierarchy->arena, events, sizeof(struct measures)));
	for (size_t i = 0; i < events; i++) {
		SCOPED(spread_sum) spreads = { 0 };
		for (const struct row *member = group->members; member < group->members + group->count; member++) {
			measures_add(&row->measures[i], &member->measures[i]);
			TRY_ALLOC(spread_sum_add(&spreads, member->measures[i].spread));
		}
		TRY(spread_sum_settle(&spreads, &nesting->hierarchy->arena, &row->measures[i].spread));
	}
	return NULL;
}

// It goes as deep as there are keys.
// NOLINTNEXTLINE(misc-no-recursion)
static struct stint_error *nest(struct nesting *nesting, struct row *rows, size_t count, size_t depth)
{
	const struct column *key = nesting->keys->items[depth];
	bool innermost = depth + 1 == nesting->keys->count;
	TRY(order_rows(nesting->rows, &(struct columns){ { key }, 1 }, rows, count));
	SCOPED(level) level = { 0 };
	for (struct row *row = rows; row < rows + count; row++) {
		struct group *group = SET_ADD(&level.groups, key_value(key, &row->subject));
		TRY_ALLOC(group);
		if (!group->count++)
			group->members = row;
	}
	FOR_EACH(group, &level.groups) {
		TRY_ALLOC(VECTOR_PUSH(&level.sums, *group->members));
		if (!innermost)
			TRY(sum_members(nesting, group, VECTOR_LAST(&level.sums)));
	}
	bool by_latency = nesting->rows->request->order.items[0] == &latency_measure;
	TRY(order_rows(nesting->rows, &(struct columns){ { by_latency ? &latency_measure : &overhead_measure }, 1 },
		       level.sums.items, level.sums.count));
	FOR_EACH(sum, &level.sums) {
		if (row_percent(nesting->rows, sum) < nesting->least_percent)
			continue;
		TRY_ALLOC(VECTOR_PUSH(nesting->hierarchy, (struct nested_row){ *sum, depth }));
		const struct group *group = SET_FIND(&level.groups, key_value(key, &sum->subject));
		if (!innermost && group)
			TRY(nest(nesting, group->members, group->count, depth + 1));
	}
	return NULL;
}

struct stint_error *hierarchy_build(const struct rows *rows, struct row_table *table, const struct columns *keys,
				    double least_percent, struct hierarchy *hierarchy)
{
	struct nesting nesting = { rows, table, keys, least_percent, hierarchy };
	return table->row_count ? nest(&nesting, table->rows, table->row_count, 0) : NULL;
}

void hierarchy_release(struct hierarchy *hierarchy)
{
	VECTOR_RELEASE(hierarchy);
	arena_release(&hierarchy->arena);
}
