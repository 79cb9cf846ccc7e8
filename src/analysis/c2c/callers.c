// Under a row of code: the call chains that led to most of its contended loads and stores.
#include "analysis/c2c/sharing.h"

enum {
	MOST_CHAINS = 3
};

struct chain_count {
	const struct call_stack *key;
	uint64_t samples;
};

struct chain_counts {
	SET_OF(struct chain_count);
};

static void chain_counts_release(struct chain_counts *chains)
{
	SET_RELEASE(chains);
}

static int compare_chain_counts(const void *first, const void *second, void *unused)
{
	const struct chain_count *a = first, *b = second;
	int order = COMPARE(b->samples, a->samples);
	for (size_t i = 0; !order && i < MIN(a->key->count, b->key->count); i++)
		order = strcmp(a->key->frames[i].function, b->key->frames[i].function);
	return order ?: COMPARE(a->key->count, b->key->count);
}

struct stint_error *show_callers(struct touch_run touches, struct table_sink *tables)
{
	static const struct table_column columns[] = { { "percent", CELL_PERCENT, 22 },
						       { "stack", CELL_STACK, .before = "%  " },
						       { 0 } };
	static const struct table_shape shape = { "callers", columns };
	SCOPED(chain_counts) chains = { 0 };
	uint64_t all = 0;
	FOR_EACH(touch, &touches) {
		if (!touch->key.stack)
			continue;
		struct chain_count *chain = SET_ADD(&chains, touch->key.stack);
		TRY_ALLOC(chain);
		chain->samples += touch->samples;
		all += touch->samples;
	}
	VECTOR_SORT(&chains, compare_chain_counts, NULL);
	for (size_t i = 0; i < MIN(chains.count, (size_t)MOST_CHAINS); i++)
		TABLE_ROW(tables, &shape, { .percent = percent_of(chains.items[i].samples, all) },
			  { .stack = chains.items[i].key });
	return NULL;
}
