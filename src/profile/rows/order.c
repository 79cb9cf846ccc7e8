#include "profile/rows/order.h"

#include "base/sort.h"

/// One of the distinct names of a key, such as a file or a function.
struct ranked_name {
	uintptr_t key;
	const struct subject *subject;
	uint32_t rank;
};

/// Rows are sorted by one field after another, the least significant first. As many fields as fit share a word.
struct sorter {
	const struct rows *rows;
	const struct row *list;
	size_t count;
	/// By position in the list.
	uint64_t *words, *more_words, *packed;
	unsigned packed_bits;
	struct word_pair *items, *spare;
	SET(struct ranked_name) names;
	struct arena arena;
};

static void sorter_release(struct sorter *sorter)
{
	SET_RELEASE(&sorter->names);
	arena_release(&sorter->arena);
}

static void sort_by_packed(struct sorter *sorter)
{
	struct word_pair *items = sorter->items;
	for (size_t i = 0, count = sorter->count; i < count; i++)
		items[i].word = sorter->packed[items[i].value];
	sort_by_word(&sorter->items, &sorter->spare, sorter->count);
	sorter->packed_bits = 0;
}

static void sort_by(struct sorter *sorter, const uint64_t *words)
{
	const size_t count = sorter->count;
	uint64_t varying = 0, *packed = sorter->packed;
	for (size_t i = 1; i < count; i++)
		varying |= words[i] ^ words[0];
	if (!varying)
		return;
	unsigned lowest = __builtin_ctzll(varying), bits = 64 - __builtin_clzll(varying) - lowest;
	if (sorter->packed_bits + bits > 64)
		sort_by_packed(sorter);
	const unsigned place = sorter->packed_bits;
	const uint64_t kept = BIT(place) - 1;
	for (size_t i = 0; i < count; i++)
		packed[i] = (packed[i] & kept) | (words[i] & varying) >> lowest << place;
	sorter->packed_bits += bits;
}

static void sort_by_member(struct sorter *sorter, const struct column *measure, size_t member)
{
	const struct row_table *tables = sorter->rows->tables.items;
	for (size_t i = 0; i < sorter->count; i++) {
		const struct row *row = &sorter->list[i];
		bool has_member = member < tables[row->table].event_count;
		sorter->words[i] = ~(has_member ? measure->measure(&row->measures[member]) : 0);
	}
	sort_by(sorter, sorter->words);
}

static void sort_by_measure(struct sorter *sorter, const struct column *measure)
{
	const struct rows *rows = sorter->rows;
	if (measure == &children_measure && rows->request->chains) {
		// Of two rows that hold the same samples, the caller's comes first.
		for (size_t i = 0; i < sorter->count; i++)
			sorter->words[i] = rows->request->chain_order == CALLER_FIRST ? ~sorter->list[i].depth
										      : sorter->list[i].depth;
		sort_by(sorter, sorter->words);
	}
	size_t members = 0;
	FOR_EACH(table, &rows->tables)
		members = MAX(members, table->event_count);
	while (members--)
		sort_by_member(sorter, measure, members);
	if (rows->request->leading_member)
		sort_by_member(sorter, measure, rows->request->leading_member);
}

static int compare_names(const void *a, const void *b, void *key)
{
	return key_compare_names(key, (*(struct ranked_name *const *)a)->subject,
				 (*(struct ranked_name *const *)b)->subject);
}

static struct stint_error *sort_by_key(struct sorter *sorter, const struct column *key)
{
	SET_CLEAR(&sorter->names);
	const struct row *list = sorter->list, *end = list + sorter->count;
	uint64_t *numbers = sorter->words, *names = sorter->more_words;
	struct ranked_name *name = NULL;
	for (const struct row *row = list; row < end; row++) {
		struct key_value value = key_value(key, &row->subject);
		if (!name || name->key != value.name) {
			TRY_ALLOC(name = SET_ADD(&sorter->names, value.name));
			name->subject = &row->subject;
		}
		numbers[row - list] = value.number;
		names[row - list] = name - sorter->names.items;
	}
	AUTO_VECTOR VECTOR(struct ranked_name *) ranking = { 0 };
	FOR_EACH(each, &sorter->names)
		TRY_ALLOC(VECTOR_PUSH(&ranking, each));
	VECTOR_SORT(&ranking, compare_names, (void *)key);
	FOR_EACH(each, &ranking)
		(*each)->rank = each - ranking.items;
	for (size_t i = 0; i < (size_t)(end - list); i++)
		names[i] = sorter->names.items[names[i]].rank;
	sort_by(sorter, numbers);
	sort_by(sorter, names);
	return NULL;
}

/// Moves each row to its place, one cycle of places at a time, which needs no second list.
static void permute(struct row *list, struct word_pair *items, size_t count)
{
	for (size_t first = 0; first < count; first++) {
		struct row held = list[first];
		size_t at = first;
		for (size_t from; (from = items[at].value) != first; at = from) {
			list[at] = list[from];
			items[at].value = at;
		}
		list[at] = held;
		items[at].value = at;
	}
}

struct stint_error *order_rows(const struct rows *rows, const struct columns *columns, struct row *list, size_t count)
{
	if (count < 2)
		return NULL;
	SCOPED(sorter) sorter = { rows, list, count };
	sorter.words = arena_alloc(&sorter.arena, count * sizeof(uint64_t));
	sorter.more_words = arena_alloc(&sorter.arena, count * sizeof(uint64_t));
	sorter.packed = arena_zeroed(&sorter.arena, count, sizeof(uint64_t));
	sorter.items = arena_alloc(&sorter.arena, count * sizeof(struct word_pair));
	sorter.spare = arena_alloc(&sorter.arena, count * sizeof(struct word_pair));
	TRY_ALLOC(sorter.words && sorter.more_words && sorter.packed && sorter.items && sorter.spare);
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
	sort_by_packed(&sorter);
	permute(list, sorter.items, count);
	return NULL;
}
