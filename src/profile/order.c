#include "profile/order.h"

#include "base/sort.h"

/// One of the distinct names of a key, such as a file or a function.
struct ranked_name {
	uintptr_t key;
	const struct subject *subject;
	uint32_t rank;
};

struct sorter {
	const struct rows *rows;
	const struct row *list;
	size_t count;
	/// By position in the list.
	uint64_t *words, *more_words;
	struct word_pair *items, *spare;
	SET(struct ranked_name) names;
	struct arena arena;
};

static void sorter_release(struct sorter *sorter)
{
	SET_RELEASE(&sorter->names);
	arena_release(&sorter->arena);
}

static void sort_by(struct sorter *sorter, const uint64_t *words)
{
	for (size_t i = 0; i < sorter->count; i++)
		sorter->items[i].word = words[sorter->items[i].value];
	sort_by_word(&sorter->items, &sorter->spare, sorter->count);
}

static void sort_by_measure(struct sorter *sorter, enum column measure)
{
	const struct rows *rows = sorter->rows;
	if (measure == COLUMN_CHILDREN && rows->request->chains) {
		// Of two rows that hold the same samples, the caller's comes first.
		for (size_t i = 0; i < sorter->count; i++)
			sorter->words[i] = rows->request->chain_order == CALLER_FIRST ? ~sorter->list[i].depth
										      : sorter->list[i].depth;
		sort_by(sorter, sorter->words);
	}
	size_t members = 0;
	FOR_EACH(table, &rows->tables)
		members = MAX(members, table->event_count);
	while (members--) {
		for (size_t i = 0; i < sorter->count; i++) {
			const struct row *row = &sorter->list[i];
			bool has_member = members < rows->tables.items[row->table].event_count;
			sorter->words[i] = ~(has_member ? measure_value(measure, &row->measures[members]) : 0);
		}
		sort_by(sorter, sorter->words);
	}
}

static int compare_names(const void *a, const void *b, void *key)
{
	return key_compare_names(*(enum column *)key, (*(struct ranked_name *const *)a)->subject,
				 (*(struct ranked_name *const *)b)->subject);
}

static struct stint_error *sort_by_key(struct sorter *sorter, enum column key)
{
	SET_RELEASE(&sorter->names);
	for (size_t i = 0; i < sorter->count; i++) {
		row_look_ahead(sorter->list + i, sorter->list + sorter->count);
		struct key_value value = key_value(key, &sorter->list[i].subject);
		struct ranked_name *name = SET_ADD(&sorter->names, value.name);
		TRY_ALLOC(name);
		name->subject = &sorter->list[i].subject;
		sorter->words[i] = value.number;
		sorter->more_words[i] = name - sorter->names.items;
	}
	AUTO_VECTOR VECTOR(struct ranked_name *) ranking = { 0 };
	FOR_EACH(name, &sorter->names)
		TRY_ALLOC(VECTOR_PUSH(&ranking, name));
	VECTOR_SORT(&ranking, compare_names, &key);
	FOR_EACH(name, &ranking)
		(*name)->rank = name - ranking.items;
	for (size_t i = 0; i < sorter->count; i++)
		sorter->more_words[i] = sorter->names.items[sorter->more_words[i]].rank;
	sort_by(sorter, sorter->words);
	sort_by(sorter, sorter->more_words);
	return NULL;
}

struct stint_error *order_rows(const struct rows *rows, const struct columns *columns, struct row *list, size_t count)
{
	if (count < 2)
		return NULL;
	SCOPED(sorter) sorter = { rows, list, count };
	sorter.words = arena_alloc(&sorter.arena, 2 * count * sizeof(uint64_t));
	sorter.items = arena_alloc(&sorter.arena, 2 * count * sizeof(struct word_pair));
	struct row *unsorted = arena_copy(&sorter.arena, list, count * sizeof(*list));
	TRY_ALLOC(sorter.words && sorter.items && unsorted);
	sorter.more_words = sorter.words + count;
	sorter.spare = sorter.items + count;
	for (size_t i = 0; i < count; i++)
		sorter.items[i].value = i;
	for (size_t i = columns->count; i--;) {
		if (is_measure(columns->items[i]))
			sort_by_measure(&sorter, columns->items[i]);
		else
			TRY(sort_by_key(&sorter, columns->items[i]));
	}
	for (size_t i = 0; i < count; i++)
		sorter.words[i] = list[i].table;
	sort_by(&sorter, sorter.words);
	for (size_t i = 0; i < count; i++)
		list[i] = unsorted[sorter.items[i].value];
	return NULL;
}
