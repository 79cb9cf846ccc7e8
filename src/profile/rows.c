// Contexts and frames are each sorted into classes that the keys cannot tell apart, once. A row is then a pair of
// classes, and with the piles taken one class of context at a time, finding a frame's row is indexing an array.
#include "profile/rows.h"

#include "profile/order.h"

enum {
	/// So few stay in the processor's cache.
	FEW_STACKS = 512
};

struct classes {
	/// A subject that stands for each class.
	SET_OF(struct subject);
	struct columns keys;
};

/// A class of frames, while the piles of one class of contexts are walked.
struct frame_slot {
	/// That class + 1, if `row` is its row for this class of frames.
	uint32_t context_class, row;
	/// The last pile that was added to it, + 1.
	uint32_t pile;
	/// Where the row's measures start, while they are summed.
	uint32_t measures;
};

struct builder {
	struct rows *rows;
	const struct profile *profile;
	const struct rows_request *request;
	struct classes context_classes, frame_classes;
	/// By event, context and frame. A frame has one class as a leaf and one in a chain.
	uint32_t *table_of_event, *class_of_context, *class_as_leaf, *class_in_chain;
	/// The piles that the filter shows, by class of context.
	VECTOR(uint32_t) piles;
	struct frame_slot *slots;
	/// The rows' measures, which move while rows are being added.
	VECTOR(struct measures) measures;

	struct arena scratch;
};

static void builder_release(struct builder *builder)
{
	SET_RELEASE(&builder->context_classes);
	SET_RELEASE(&builder->frame_classes);
	VECTOR_RELEASE(&builder->piles);
	VECTOR_RELEASE(&builder->measures);

	arena_release(&builder->scratch);
}

static bool same_keys(const struct columns *keys, const struct subject *a, const struct subject *b)
{
	for (size_t i = 0; i < keys->count; i++) {
		struct key_value first = key_value(keys->items[i], a), second = key_value(keys->items[i], b);
		if (first.number != second.number || first.name != second.name)
			return false;
	}
	return true;
}

/// TABLES gives each event's table, if the subject is a context.
static inline uint64_t hash_subject(const struct columns *keys, const struct subject *subject, const uint32_t *tables)
{
	uint64_t hash = tables ? tables[subject->context->event] : 0;
	for (size_t i = 0; i < keys->count; i++) {
		struct key_value value = key_value(keys->items[i], subject);
		hash = hash_mix(hash + value.number * 0x2545f4914f6cdd1dULL, value.name);
	}
	return hash;
}

static inline uint32_t classify_hashed(struct classes *classes, struct subject subject, const uint32_t *tables, uint32_t hash)
{
	uint32_t found =
		TABLE_FIND(&classes->table, hash, at,
			   (!tables || tables[subject.context->event] == tables[classes->items[at].context->event]) &&
				   same_keys(&classes->keys, &subject, &classes->items[at]));
	if (found != TABLE_NONE)
		return found;
	if (!SET_RESERVE(classes, 1))
		return NO_INDEX;
	table_place(&classes->table, hash, classes->count);
	classes->items[classes->count] = subject;
	return classes->count++;
}

static uint32_t classify(struct classes *classes, struct subject subject, const uint32_t *tables)
{
	return classify_hashed(classes, subject, tables, hash_subject(&classes->keys, &subject, tables));
}

static struct stint_error *classify_frames(struct builder *builder)
{
	enum {
		AHEAD = 16
	};
	const struct frame *frames = builder->profile->frames.items;
	const size_t count = builder->profile->frames.count;
	struct classes *classes = &builder->frame_classes;
	uint32_t *as_leaf = builder->class_as_leaf = arena_alloc(&builder->scratch, 2 * count * sizeof(uint32_t));
	uint32_t *in_chain = builder->class_in_chain = as_leaf + count;
	TRY_ALLOC(as_leaf && SET_RESERVE(classes, count + 1));
	// The hashes wait where the classes will be.
	for (size_t i = 0; i < count; i++)
		as_leaf[i] = hash_subject(&classes->keys, &(struct subject){ .frame = &frames[i] }, NULL);
	// Without --children no row is made of a frame in a chain.
	const bool in_chains = builder->request->children;
	for (size_t i = 0; i < count; i++) {
		table_prefetch(&classes->table, as_leaf[MIN(i + AHEAD, count - 1)]);
		struct subject subject = { .frame = &frames[i] };
		as_leaf[i] = classify_hashed(classes, subject, NULL, as_leaf[i]);
		subject.in_chain = in_chains && !frames[i].symbol && frames[i].key.address != frames[i].key.offset;
		in_chain[i] = subject.in_chain ? classify(classes, subject, NULL) : as_leaf[i];
		TRY_ALLOC(as_leaf[i] != NO_INDEX && in_chain[i] != NO_INDEX);
	}
	table_release(&classes->table);
	builder->slots = arena_alloc(&builder->scratch, classes->count * sizeof(*builder->slots));
	return builder->slots ? NULL : error_no_memory();
}

/// A row of a thread or process shows the last name of its main thread.
static bool names_better(const struct context *a, const struct context *b)
{
	int order = COMPARE(a->key.tid == a->key.pid, b->key.tid == b->key.pid);
	order = order ? order : COMPARE(a->last_seen, b->last_seen);
	return order ? order > 0 : a->key.tid < b->key.tid;
}

static struct stint_error *classify_all(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	const struct columns *order = &builder->request->order;
	for (size_t i = 0; i < order->count; i++)
		if (!is_measure(order->items[i]))
			columns_add(is_frame_key(order->items[i]) ? &builder->frame_classes.keys
								  : &builder->context_classes.keys,
				    order->items[i]);

	TRY_ALLOC(builder->class_of_context =
			  arena_zeroed(&builder->scratch, profile->contexts.count, sizeof(uint32_t)));
	FOR_EACH(context, &profile->contexts) {
		uint32_t class =
			classify(&builder->context_classes, (struct subject){ &context->key }, builder->table_of_event);
		TRY_ALLOC(class != NO_INDEX);
		builder->class_of_context[context - profile->contexts.items] = class;
		struct subject *chosen = &builder->context_classes.items[class];
		if (names_better(context, (const struct context *)chosen->context))
			chosen->context = &context->key;
	}
	return classify_frames(builder);
}

static uint32_t event_of_pile(const struct profile *profile, const struct pile *pile)
{
	return profile->contexts.items[pile->key.context].key.event;
}

static struct stint_error *make_tables(struct builder *builder, const struct recording *recording)
{
	struct rows *rows = builder->rows;
	rows->totals = arena_zeroed(&rows->arena, recording->events.count, sizeof(*rows->totals));
	builder->table_of_event = arena_zeroed(&builder->scratch, recording->events.count, sizeof(uint32_t));
	TRY_ALLOC(rows->totals && builder->table_of_event);
	FOR_EACH(pile, &builder->profile->piles) {
		struct sum *total = &rows->totals[event_of_pile(builder->profile, pile)];
		sum_add(total, pile->sum);
	}
	for (uint32_t first = 0, count; first < recording->events.count; first += count) {
		enum grouping grouping = builder->request->grouping;
		count = grouping == GROUPING_ALL	? recording->events.count
			: grouping == GROUPING_RECORDED ? recording->events.items[first].group_size
							: 1;
		uint32_t main_member = 0;
		while (main_member < count && !rows->totals[first + main_member].samples)
			main_member++;
		for (uint32_t i = 0; i < count; i++)
			builder->table_of_event[first + i] = rows->tables.count;
		if (main_member < count)
			TRY_ALLOC(VECTOR_PUSH(&rows->tables, (struct row_table){ first, count, main_member }));
	}
	return NULL;
}

static bool is_shown(const struct builder *builder, const struct pile *pile)
{
	const struct filter *filter = builder->request->filter;
	const struct context_key *context = &builder->profile->contexts.items[pile->key.context].key;
	const struct frame *leaf = &builder->profile->frames.items[pile->key.leaf];
	return (!filter_picks_tasks(filter) || filter_shows_context(filter, context)) &&
	       (!filter_picks_places(filter) || filter_shows_place(filter, leaf->key.binary, leaf->symbol));
}

/// As in perf, a sample that is hidden for want of a name leaves the totals.
static bool counts_while_hidden(const struct builder *builder, const struct pile *pile)
{
	return !builder->request->relative &&
	       (!builder->request->filter->only_named || builder->profile->frames.items[pile->key.leaf].symbol);
}

/// A counting sort.
static struct stint_error *order_piles(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	uint32_t *next = arena_zeroed(&builder->scratch, builder->context_classes.count + 1, sizeof(*next));
	bool *shown = arena_alloc(&builder->scratch, profile->piles.count);
	TRY_ALLOC(next && shown && VECTOR_RESERVE(&builder->piles, profile->piles.count));
	for (size_t i = 0; i < profile->piles.count; i++) {
		const struct pile *pile = &profile->piles.items[i];
		shown[i] = is_shown(builder, pile);
		next[builder->class_of_context[pile->key.context] + 1] += shown[i];
		if (!shown[i] && !counts_while_hidden(builder, pile)) {
			struct sum *total = &builder->rows->totals[event_of_pile(profile, pile)];
			*total = (struct sum){ total->samples - pile->sum.samples, total->period - pile->sum.period };
		}
	}
	for (size_t i = 0; i < builder->context_classes.count; i++)
		next[i + 1] += next[i];
	builder->piles.count = next[builder->context_classes.count];
	for (size_t i = 0; i < profile->piles.count; i++)
		if (shown[i])
			builder->piles.items[next[builder->class_of_context[profile->piles.items[i].key.context]]++] =
				i;
	return NULL;
}

/// One pile on its way into the rows.
struct visit {
	const struct pile *pile;
	uint32_t index, context_class, table, member, depth;
	/// The first walk makes rows and sums. The second meets them in the same order, and hands out chains.
	bool summing, is_main;
	uint32_t rows_met;
};

static struct stint_error *add_row(struct builder *builder, const struct visit *visit, uint32_t frame_class)
{
	struct rows *rows = builder->rows;
	struct subject subject = builder->frame_classes.items[frame_class];
	subject.context = builder->context_classes.items[visit->context_class].context;
	size_t members = rows->tables.items[visit->table].event_count;
	TRY_ALLOC(VECTOR_PUSH(&rows->all, (struct row){ subject, .table = visit->table }) &&
		  builder->measures.count + members < UINT32_MAX && VECTOR_RESERVE(&builder->measures, members));
	builder->measures.items[builder->measures.count] = (struct measures){ 0 };
	if (members > 1)
		memset(builder->measures.items + builder->measures.count, 0, members * sizeof(struct measures));
	builder->measures.count += members;
	return NULL;
}

static inline struct measures *measures_in(struct builder *builder, const struct visit *visit,
					   const struct frame_slot *slot)
{
	return &builder->measures.items[slot->measures + visit->member];
}

/// Adds the pile to the row of a frame, unless it is there already, with its chain from position START on.
static inline struct stint_error *visit_frame(struct builder *builder, struct visit *visit, uint32_t frame_class,
					      uint32_t start)
{
	struct frame_slot *slot = &builder->slots[frame_class];
	if (slot->pile == visit->index + 1)
		return NULL;
	slot->pile = visit->index + 1;
	if (UNLIKELY(slot->context_class != visit->context_class + 1)) {
		slot->measures = builder->measures.count;
		if (visit->summing)
			TRY(add_row(builder, visit, frame_class));
		slot->context_class = visit->context_class + 1;
		slot->row = visit->rows_met++;
	}
	if (visit->summing)
		measures_in(builder, visit, slot)->children += visit->pile->sum.period;
	if (!builder->request->chains || !visit->is_main || !visit->depth)
		return NULL;
	struct row *row = &builder->rows->all.items[slot->row];
	if (visit->summing) {
		row->chain_count++;
		row->depth = MAX(row->depth,
				 builder->request->chain_order == CALLER_FIRST ? start + 1 : visit->depth - start);
	} else if (row->chains) {
		row->chains[row->chain_count++] = (struct chain_part){ visit->index, start };
	}
	return NULL;
}

/// What visit_frame() does for each frame of a stack, where rows keep no chains.
static struct stint_error *add_to_callers(struct builder *builder, struct visit *visit)
{
	const struct stack stack = builder->profile->stacks.items[visit->pile->key.stack];
	const uint32_t *classes = builder->class_in_chain, pile = visit->index + 1, context = visit->context_class + 1;
	const uint64_t period = visit->pile->sum.period;
	struct frame_slot *slots = builder->slots;
	if (visit->pile->key.chain_has_leaf)
		TRY(visit_frame(builder, visit, classes[visit->pile->key.leaf], 0));
	struct measures *measures = builder->measures.items + visit->member;
	for (size_t i = 0; i < stack.depth; i++) {
		struct frame_slot *slot = &slots[classes[stack.frames[i]]];
		if (LIKELY(slot->context_class == context)) {
			measures[slot->measures].children += slot->pile == pile ? 0 : period;
			slot->pile = pile;
		} else {
			TRY(visit_frame(builder, visit, classes[stack.frames[i]], 0));
			measures = builder->measures.items + visit->member;
		}
	}
	return NULL;
}

static struct stint_error *visit_pile(struct builder *builder, struct visit *visit)
{
	const struct pile *pile = visit->pile;
	bool caller_first = builder->request->chain_order == CALLER_FIRST;
	uint32_t leaf_class = builder->class_as_leaf[pile->key.leaf];
	TRY(visit_frame(builder, visit, leaf_class, caller_first ? visit->depth - 1 : 0));
	if (visit->summing) {
		struct measures *measures = measures_in(builder, visit, &builder->slots[leaf_class]);
		uint64_t mode = builder->profile->frames.items[pile->key.leaf].key.mode;
		measures->self.samples += pile->sum.samples;
		measures->self.period += pile->sum.period;
		measures->in_kernel += mode == PERF_RECORD_MISC_KERNEL ? pile->sum.period : 0;
		measures->in_user += mode == PERF_RECORD_MISC_USER ? pile->sum.period : 0;
	}
	if (builder->request->children && !builder->request->chains)
		return add_to_callers(builder, visit);
	for (uint32_t step = 0; builder->request->children && step < visit->depth; step++) {
		uint32_t position = caller_first ? visit->depth - 1 - step : step;
		uint32_t frame = chain_frame(builder->profile, pile, position);
		TRY(visit_frame(builder, visit, builder->class_in_chain[frame], position));
	}
	return NULL;
}

/// A pile leads to its stack, and that to its frames, so each is fetched a few piles before the one that it leads to.
static inline void look_ahead(const struct builder *builder, const uint32_t *index)
{
	enum {
		STEP = 4
	};
	const struct profile *profile = builder->profile;
	if (builder->piles.items + builder->piles.count - index <= (ptrdiff_t)3 * STEP)
		return;
	__builtin_prefetch(&profile->piles.items[index[(size_t)3 * STEP]]);
	__builtin_prefetch(&profile->stacks.items[profile->piles.items[index[(size_t)2 * STEP]].key.stack]);
	const struct stack *stack = &profile->stacks.items[profile->piles.items[index[STEP]].key.stack];
	__builtin_prefetch(stack->frames);
	__builtin_prefetch(stack->frames + stack->depth);
}

static struct stint_error *walk_piles(struct builder *builder, bool summing)
{
	memset(builder->slots, 0, builder->frame_classes.count * sizeof(*builder->slots));
	struct visit visit = { .summing = summing };
	FOR_EACH(index, &builder->piles) {
		if (builder->profile->stacks.count > FEW_STACKS)
			look_ahead(builder, index);
		visit.index = *index;
		visit.pile = &builder->profile->piles.items[*index];
		visit.context_class = builder->class_of_context[visit.pile->key.context];
		uint32_t event = event_of_pile(builder->profile, visit.pile);
		visit.table = builder->table_of_event[event];
		const struct row_table *table = &builder->rows->tables.items[visit.table];
		visit.member = event - table->first_event;
		visit.is_main = visit.member == table->main_member;
		visit.depth = chain_depth(builder->profile, visit.pile);
		TRY(visit_pile(builder, &visit));
	}
	return NULL;
}

static struct stint_error *hand_out_chains(struct builder *builder)
{
	struct rows *rows = builder->rows;
	// A tree rounds its threshold down to a whole period, so leave the last word to it.
	double least = MAX(builder->request->least_percent, builder->request->least_chain_percent);
	FOR_EACH(row, &rows->all) {
		if (row->chain_count &&
		    percent_of(row_period(rows, row) + 1, table_period(rows, &rows->tables.items[row->table])) >= least)
			TRY_ALLOC(row->chains = arena_alloc(&rows->arena, row->chain_count * sizeof(*row->chains)));
		row->chain_count = 0;
	}
	return walk_piles(builder, false);
}

static void drop_hidden_rows(struct rows *rows)
{
	// The filter has hidden the samples without names, but not such callers.
	bool only_named = rows->request->filter->only_named && columns_have(&rows->request->order, COLUMN_SYMBOL);
	if (!only_named && rows->request->least_percent <= 0)
		return;
	size_t kept = 0;
	FOR_EACH(row, &rows->all)
		if (row_percent(rows, row) >= rows->request->least_percent &&
		    (!only_named || row->subject.frame->symbol))
			rows->all.items[kept++] = *row;
	rows->all.count = kept;
}

static struct stint_error *fill_tables(struct rows *rows)
{
	drop_hidden_rows(rows);
	TRY(order_rows(rows, &rows->request->order, rows->all.items, rows->all.count));
	FOR_EACH(row, &rows->all) {
		struct row_table *table = &rows->tables.items[row->table];
		if (!table->row_count++)
			table->rows = row;
	}
	return NULL;
}

static struct stint_error *sum_rows(struct rows *rows, const struct recording *recording)
{
	const struct rows_request *request = rows->request;
	SCOPED(builder) builder = { rows, rows->profile, request };
	TRY(make_tables(&builder, recording));
	TRY(classify_all(&builder));
	TRY(order_piles(&builder));
	// Most frames are in one row, so this room spares the copying of growth.
	TRY_ALLOC(VECTOR_RESERVE(&rows->all, builder.frame_classes.count * 5 / 4) &&
		  VECTOR_RESERVE(&builder.measures, builder.frame_classes.count * 5 / 4));
	TRY(walk_piles(&builder, true));
	struct measures *next = rows->measures = TAKE(builder.measures.items);
	FOR_EACH(row, &rows->all) {
		row->measures = next;
		next += rows->tables.items[row->table].event_count;
	}
	return request->chains ? hand_out_chains(&builder) : NULL;
}

struct stint_error *rows_build(const struct profile *profile, const struct recording *recording,
			       const struct rows_request *request, struct rows *rows)
{
	*rows = (struct rows){ profile, request };
	TRY(sum_rows(rows, recording));
	return fill_tables(rows);
}

void rows_release(struct rows *rows)
{
	VECTOR_RELEASE(&rows->tables);
	VECTOR_RELEASE(&rows->all);
	free(TAKE(rows->measures));
	arena_release(&rows->arena);
}
