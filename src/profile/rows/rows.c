#include "profile/rows/rows.h"

#include "base/pages.h"
#include "base/sort.h"
#include "profile/keys/fields.h"
#include "profile/rows/order.h"
#include "profile/rows/row_latencies.h"
#include "profile/rows/row_spreads.h"
#include "stream/causes.h"

enum {
	/// Each worker sums this many piles at most, and then the parts are added to the rows.
	MOST_RUN_PILES = 16 << 10,
	MOST_ROWS_OF_MARK = 4,
};

/// The row of a class of frames, and where its measures start. It is of the latest class of contexts, or is stale.
struct row_slot {
	/// + 1.
	uint32_t row;
	uint32_t measures;
};

struct builder {
	struct rows *rows;
	const struct profile *profile;
	const struct rows_request *request;
	struct pile_order order;

	/// Of the runs that are being summed.
	size_t first_pile, run_piles;
	struct row_run {
		struct part_maker maker;
		struct row_parts parts;
	} __attribute__((aligned(CACHE_LINE))) runs[MOST_WORKERS];

	/// By class of frames.
	struct row_slot *slots;
	/// For each class of contexts so far, its first row.
	VECTOR(uint32_t) first_rows;
	bool has_spreads;
	/// By row, if they have chains, spreads or latency.
	VECTOR(uint32_t) frame_classes;
	/// The rows' measures, which move while rows are being added.
	VECTOR(struct measures) measures;
};

static void builder_release(struct builder *builder)
{
	classification_release(&builder->order.classes);
	free(builder->order.tables);
	VECTOR_RELEASE(&builder->order.piles);
	for (size_t i = 0; i < MOST_WORKERS; i++) {
		free(builder->runs[i].maker.slots);
		VECTOR_RELEASE(&builder->runs[i].parts);
	}
	free(builder->slots);
	VECTOR_RELEASE(&builder->first_rows);
	VECTOR_RELEASE(&builder->frame_classes);
	VECTOR_RELEASE(&builder->measures);
}

static uint32_t event_of_pile(const struct profile *profile, const struct pile *pile)
{
	return profile->contexts.items[pile->key.context].key.event;
}

static struct stint_error *make_tables(struct builder *builder, const struct recording *recording)
{
	struct rows *rows = builder->rows;
	rows->totals = arena_zeroed(&rows->arena, recording->events.count, sizeof(*rows->totals));
	builder->order.tables = calloc(recording->events.count, sizeof(uint32_t));
	TRY_ALLOC(rows->totals && builder->order.tables);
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
			builder->order.tables[first + i] = rows->tables.count;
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

static bool has_name_part(const struct rows_request *request, const struct frame *frame)
{
	return !request->name_part ||
	       (frame->symbol && strstr(binary_symbol_name(frame->key.binary, frame->symbol), request->name_part));
}

/// As in perf, a sample that is hidden for want of a name leaves the totals.
static bool counts_while_hidden(const struct builder *builder, const struct pile *pile)
{
	return !builder->request->relative &&
	       (!builder->request->filter->only_named || builder->profile->frames.items[pile->key.leaf].symbol);
}

/// Gives each context its place among the distinct pairs of a class and an event, in their order.
static struct stint_error *rank_contexts(const struct builder *builder, uint32_t *ranks)
{
	size_t count = builder->profile->contexts.count;
	AUTO_FREE struct word_pair *memory = malloc((2 * count + 1) * sizeof(*memory));
	TRY_ALLOC(memory);
	struct word_pair *pairs = memory, *spare = memory + count;
	for (size_t i = 0; i < count; i++)
		pairs[i] = (struct word_pair){ (uint64_t)builder->order.classes.of_context[i] << 32 |
						       builder->profile->contexts.items[i].key.event,
					       i };
	sort_by_word(&pairs, &spare, count);
	for (size_t i = 0, rank = 0; i < count; i++)
		ranks[pairs[i].value] = rank += i && pairs[i].word != pairs[i - 1].word;
	return NULL;
}

/// A counting sort.
static struct stint_error *order_piles(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	size_t contexts = profile->contexts.count;
	AUTO_FREE uint32_t *ranks = calloc(2 * contexts + 1, sizeof(*ranks));
	AUTO_FREE bool *shown = malloc(profile->piles.count + 1);
	TRY_ALLOC(ranks && shown && VECTOR_RESERVE(&builder->order.piles, profile->piles.count));
	TRY(rank_contexts(builder, ranks));
	uint32_t *next = ranks + contexts;
	const bool shows_all =
		!filter_picks_tasks(builder->request->filter) && !filter_picks_places(builder->request->filter);
	for (size_t i = 0; i < profile->piles.count; i++) {
		const struct pile *pile = &profile->piles.items[i];
		shown[i] = shows_all || is_shown(builder, pile);
		next[ranks[pile->key.context] + 1] += shown[i];
		bool has_row = shown[i] && has_name_part(builder->request, &profile->frames.items[pile->key.leaf]);
		if (!has_row && !counts_while_hidden(builder, pile)) {
			struct sum *total = &builder->rows->totals[event_of_pile(profile, pile)];
			*total = (struct sum){ total->samples - pile->sum.samples, total->period - pile->sum.period };
			if (builder->rows->latency_totals)
				builder->rows->latency_totals[event_of_pile(profile, pile)] -=
					pile_latency(builder->rows, pile);
		}
	}
	for (size_t i = 0; i < contexts; i++)
		next[i + 1] += next[i];
	builder->order.piles.count = next[contexts];
	for (size_t i = 0; i < profile->piles.count; i++)
		if (shown[i])
			builder->order.piles.items[next[ranks[profile->piles.items[i].key.context]]++] = i;
	return NULL;
}

static struct stint_error *add_row(struct builder *builder, const struct row_part *part)
{
	struct rows *rows = builder->rows;
	struct subject subject = builder->order.classes.frames.items[part->frame_class];
	subject.context = builder->order.classes.contexts.items[part->context_class].context;
	uint32_t table = builder->order.tables[part->event];
	TRY_ALLOC(VECTOR_PUSH(&rows->all, (struct row){ subject, .table = table }) &&
		  (!(builder->request->chains || builder->has_spreads || rows->latency_totals) ||
		   VECTOR_PUSH(&builder->frame_classes, part->frame_class)));
	builder->slots[part->frame_class] = (struct row_slot){ rows->all.count, builder->measures.count };
	for (size_t members = rows->tables.items[table].event_count; members--;)
		TRY_ALLOC(builder->measures.count < UINT32_MAX && VECTOR_ADD(&builder->measures));
	return NULL;
}

static struct stint_error *add_parts(struct builder *builder, const struct row_parts *parts)
{
	struct rows *rows = builder->rows;
	FOR_EACH(part, parts) {
		while (builder->first_rows.count <= part->context_class)
			TRY_ALLOC(VECTOR_PUSH(&builder->first_rows, rows->all.count));
		const struct row_slot *slot = &builder->slots[part->frame_class];
		if (slot->row <= *VECTOR_LAST(&builder->first_rows))
			TRY(add_row(builder, part));
		uint32_t member = part->event - rows->tables.items[builder->order.tables[part->event]].first_event;
		measures_add(&builder->measures.items[slot->measures + member], &part->measures);
		if (part->chain_count) {
			struct row *row = &rows->all.items[slot->row - 1];
			row->chain_count += part->chain_count;
			row->depth = MAX(row->depth, part->depth);
		}
	}
	return NULL;
}

static struct stint_error *sum_run(void *context, size_t number, unsigned worker)
{
	struct builder *builder = context;
	size_t first = builder->first_pile + number * builder->run_piles;
	return row_parts_make(&builder->runs[worker].maker, &builder->order, first,
			      MIN(first + builder->run_piles, builder->order.piles.count),
			      &builder->runs[number].parts);
}

static struct stint_error *sum_piles(struct builder *builder)
{
	// Without their chains, piles are too little work to share.
	struct workers *workers = builder->request->children ? builder->request->workers : NULL;
	size_t most_runs = workers ? workers_count(workers) : 1, piles = builder->order.piles.count;
	builder->run_piles = workers ? MOST_RUN_PILES : MOST_RUN_PILES / 8;
	for (; builder->first_pile < piles; builder->first_pile += most_runs * builder->run_piles) {
		size_t runs = MIN(most_runs, howmany(piles - builder->first_pile, builder->run_piles));
		TRY(workers ? workers_run(workers, runs, sum_run, builder) : sum_run(builder, 0, 0));
		for (size_t i = 0; i < runs; i++)
			TRY(add_parts(builder, &builder->runs[i].parts));
	}
	return NULL;
}

/// Walks the piles once more, and gives their chains to the rows that have room for them.
static struct stint_error *fill_chains(struct builder *builder)
{
	const struct pile_order *order = &builder->order;
	struct row *rows = builder->rows->all.items;
	AUTO_FREE struct class_slot *slots = calloc(order->classes.frames.count + 1, sizeof(*slots));
	TRY_ALLOC(slots);
	for (size_t position = 0, known_rows = 0; position < order->piles.count; position++) {
		pile_look_ahead(order, position);
		uint32_t index = order->piles.items[position];
		const struct pile *pile = &builder->profile->piles.items[index];
		for (size_t end = builder->first_rows.items[order->classes.of_context[pile->key.context] + 1];
		     known_rows < end; known_rows++)
			slots[builder->frame_classes.items[known_rows]].place =
				rows[known_rows].chains ? known_rows + 1 : 0;
		for (uint32_t step = 0, steps = gives_chain(order, pile) ? steps_of(order, pile) : 0, start;
		     step < steps; step++) {
			struct class_slot *slot = &slots[class_at_step(order, pile, step, &start)];
			if (!slot->place || slot->pile == index + 1)
				continue;
			slot->pile = index + 1;
			struct row *row = &rows[slot->place - 1];
			row->chains[row->chain_count++] = (struct chain_part){ index, start };
		}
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
	return fill_chains(builder);
}

static void drop_hidden_rows(struct rows *rows)
{
	// The filter has hidden the samples without names, but not such callers.
	bool only_named = rows->request->filter->only_named && columns_have(&rows->request->order, &symbol_key);
	const struct rows_request *request = rows->request;
	if (!only_named && request->least_percent <= 0 && !request->least_samples && !request->name_part)
		return;
	size_t kept = 0;
	FOR_EACH(row, &rows->all)
		if (row_percent(rows, row) >= request->least_percent && has_name_part(request, row->subject.frame) &&
		    row->measures[rows->tables.items[row->table].main_member].self.samples >= request->least_samples &&
		    (!only_named || row->subject.frame->symbol))
			rows->all.items[kept++] = *row;
	rows->all.count = kept;
}

static bool is_of_cut_walks(const struct rows *rows, const struct recording *recording, const struct row *row)
{
	const struct row_table *table = &rows->tables.items[row->table];
	return row->subject.frame->key.offset == TRUNCATED_FRAME &&
	       has_walked_chains(&recording->events.items[table->first_event + table->main_member]);
}

/// Without frame pointers nearly every chain is cut, and each command's row for the mark would push a function out.
static void drop_minor_marks(struct rows *rows, const struct recording *recording)
{
	FOR_EACH(row, &rows->all)
		if (is_of_cut_walks(rows, recording, row))
			rows->tables.items[row->table].cut_period += row_period(rows, row);
	size_t kept = 0;
	FOR_EACH(row, &rows->all)
		if (!is_of_cut_walks(rows, recording, row) ||
		    row_period(rows, row) >= rows->tables.items[row->table].cut_period / MOST_ROWS_OF_MARK)
			rows->all.items[kept++] = *row;
	rows->all.count = kept;
}

static struct stint_error *fill_tables(struct rows *rows, const struct recording *recording)
{
	if (rows->request->children && columns_have(&rows->request->order, &symbol_key))
		drop_minor_marks(rows, recording);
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
	SCOPED(builder) builder = { rows, rows->profile, request, { rows } };
	builder.has_spreads = columns_need_of_waits(&request->order) & NEEDS_LENGTHS;
	TRY(make_tables(&builder, recording));
	if (columns_need_parallelism(&request->order))
		TRY(begin_latencies(rows, recording->events.count));
	builder.order.classes.by_path = request->by_path;
	TRY(classify_profile(rows->profile, &request->order, builder.order.tables, request->children,
			     &builder.order.classes));
	TRY(order_piles(&builder));
	// Most frames are in one row, so this room spares the copying of growth.
	size_t classes = builder.order.classes.frames.count;
	TRY_ALLOC((builder.slots = calloc(classes + 1, sizeof(*builder.slots))) &&
		  VECTOR_RESERVE(&rows->all, classes * 5 / 4) && VECTOR_RESERVE(&builder.measures, classes * 5 / 4));
	TRY(sum_piles(&builder));
	struct measures *next = rows->measures = TAKE(builder.measures.items);
	FOR_EACH(row, &rows->all) {
		row->measures = next;
		next += rows->tables.items[row->table].event_count;
	}
	TRY_ALLOC(VECTOR_PUSH(&builder.first_rows, rows->all.count));
	if (builder.has_spreads)
		TRY(add_row_spreads(rows, &builder.order, builder.first_rows.items, builder.frame_classes.items));
	if (rows->latency_totals)
		TRY(add_row_latencies(rows, &builder.order, builder.first_rows.items, builder.frame_classes.items));
	return request->chains ? hand_out_chains(&builder) : NULL;
}

struct stint_error *rows_build(const struct profile *profile, const struct recording *recording,
			       const struct rows_request *request, struct rows *rows)
{
	*rows = (struct rows){ profile, request };
	TRY(sum_rows(rows, recording));
	return fill_tables(rows, recording);
}

void rows_release(struct rows *rows)
{
	VECTOR_RELEASE(&rows->tables);
	VECTOR_RELEASE(&rows->all);
	free(TAKE(rows->measures));
	arena_release(&rows->arena);
}

struct columns columns_of_table(const struct columns *columns, const struct recording *recording,
				const struct row_table *table, bool nested)
{
	const struct recorded_event *events = &recording->events.items[table->first_event];
	struct columns shown = { 0 };
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = columns->items[i];
		bool applies = !column->field;
		for (size_t member = 0; member < table->event_count && !applies; member++)
			applies = chosen_field(column->field, events[member].trace);
		if (applies)
			shown.items[shown.count++] = column;
	}
	return (nested ? columns_keys(&shown).count : shown.count) ? shown : *columns;
}
