// Settles a named profile: sorts its parts by their names, and merges those that are equal.
#include "base/sort.h"
#include "profile/named/named.h"

typedef int item_order(const void *a, const void *b);

static int compare_functions(const void *a, const void *b)
{
	const struct function_key *first = a, *second = b;
	int order = strcmp(first->name, second->name);
	order = order ? order : strcmp(first->file, second->file);
	order = order ? order : strcmp(first->path, second->path);
	order = order ? order : strcmp(first->build_id, second->build_id);
	order = order ? order : COMPARE(first->kind, second->kind);
	return order ? order : COMPARE(first->inlined, second->inlined);
}

static int compare_threads(const void *a, const void *b)
{
	const struct thread_key *first = a, *second = b;
	int order = strcmp(first->name, second->name);
	order = order ? order : COMPARE(first->pid, second->pid);
	return order ? order : COMPARE(first->tid, second->tid);
}

static int compare_stacks(const void *a, const void *b)
{
	const struct named_stack *first = a, *second = b;
	uint32_t at = stacks_shared_depth(first, second);
	return at < MIN(first->depth, second->depth) ? COMPARE(first->functions[at], second->functions[at])
						     : COMPARE(first->depth, second->depth);
}

struct items {
	char *bytes;
	size_t size;
	item_order *compare;
};

static int compare_positions(const void *a, const void *b, void *context)
{
	const struct items *items = context;
	return items->compare(items->bytes + *(const uint32_t *)a * items->size,
			      items->bytes + *(const uint32_t *)b * items->size);
}

/// Sorts the items and drops repeats. Returns where each went, in memory from SCRATCH, or NULL.
static uint32_t *settle_items(struct items items, size_t *count, struct arena *scratch)
{
	uint32_t *order = arena_alloc(scratch, *count * sizeof(*order));
	uint32_t *places = arena_alloc(scratch, *count * sizeof(*places));
	char *sorted = arena_alloc(scratch, *count * items.size);
	if (!order || !places || !sorted)
		return NULL;
	if (!*count)
		return places;
	for (size_t i = 0; i < *count; i++)
		order[i] = i;
	qsort_r(order, *count, sizeof(*order), compare_positions, &items);
	size_t kept = 0;
	for (size_t i = 0; i < *count; i++) {
		if (!i || compare_positions(&order[i - 1], &order[i], &items))
			memcpy(sorted + kept++ * items.size, items.bytes + order[i] * items.size, items.size);
		places[order[i]] = kept - 1;
	}
	memcpy(items.bytes, sorted, kept * items.size);
	*count = kept;
	return places;
}

#define SETTLE(vector, compare, scratch)                                                                             \
	settle_items((struct items){ (char *)(vector)->items, sizeof(*(vector)->items), compare }, &(vector)->count, \
		     scratch)

/// Each position gets the weight that ORDER names for it. A copy would take as much memory again.
static void permute_weights(struct weight *weights, struct word_pair *order, size_t count)
{
	for (size_t first = 0; first < count; first++) {
		const struct weight displaced = weights[first];
		for (size_t at = first, from; (from = order[at].value) != at; at = from) {
			weights[at] = from == first ? displaced : weights[from];
			order[at].value = at;
		}
	}
}

static struct stint_error *settle_weights(struct named_profile *named, struct arena *scratch)
{
	size_t count = named->weights.count;
	struct weight *weights = named->weights.items;
	struct word_pair *items = arena_alloc(scratch, count * sizeof(*items));
	struct word_pair *spare = arena_alloc(scratch, count * sizeof(*spare));
	TRY_ALLOC(items && spare);
	for (size_t i = 0; i < count; i++)
		items[i] = (struct word_pair){ weights[i].time, i };
	sort_by_word(&items, &spare, count);
	if (named->threads.count > 1) {
		for (size_t i = 0; i < count; i++)
			items[i].word = weights[items[i].value].thread;
		sort_by_word(&items, &spare, count);
	}
	for (size_t i = 0; i < count; i++)
		items[i].word = (uint64_t)weights[items[i].value].stack << 32 | weights[items[i].value].event;
	sort_by_word(&items, &spare, count);
	permute_weights(weights, items, count);

	named->weights.count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct weight *weight = &weights[i];
		sum_add(&named->events.items[weight->event].total, weight->sum);
		if (named->weights.count && weights_share_cell(VECTOR_LAST(&named->weights), weight))
			sum_add(&VECTOR_LAST(&named->weights)->sum, weight->sum);
		else
			named->weights.items[named->weights.count++] = *weight;
	}
	return NULL;
}

/// Viewers know of one machine, so the ids of each guest in turn are moved past any that Linux gives out.
static void move_guests_apart(struct named_profile *named)
{
	FOR_EACH(thread, &named->threads) {
		uint32_t shift = 0;
		FOR_EACH(guest, &named->guests)
			shift += thread->key.machine && guest->key <= thread->key.machine ? 10000000 : 0;
		thread->key.pid = (int32_t)(thread->key.pid + shift);
		thread->key.tid = (int32_t)(thread->key.tid + shift);
	}
}

struct stint_error *named_settle(struct named_profile *named)
{
	SCOPED(arena) scratch = { 0 };
	table_release(&named->functions.table);
	table_release(&named->threads.table);
	table_release(&named->stacks.table);
	table_release(&named->weights.table);
	move_guests_apart(named);
	const uint32_t *functions = named->settled_functions =
		SETTLE(&named->functions, compare_functions, &named->arena);
	const uint32_t *threads = named->settled_threads = SETTLE(&named->threads, compare_threads, &named->arena);
	TRY_ALLOC(functions && threads);
	FOR_EACH(stack, &named->stacks)
		for (size_t i = 0; i < stack->depth; i++)
			((uint32_t *)stack->functions)[i] = functions[stack->functions[i]];
	const uint32_t *stacks = named->settled_stacks = SETTLE(&named->stacks, compare_stacks, &named->arena);
	TRY_ALLOC(stacks);
	FOR_EACH(weight, &named->weights) {
		weight->stack = stacks[weight->stack];
		weight->thread = threads[weight->thread];
	}
	return settle_weights(named, &scratch);
}
