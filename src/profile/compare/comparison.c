#include "profile/compare/comparison.h"

#include "event/event.h"
#include "machine/timeline.h"
#include "perfdata/waits.h"
#include "profile/frame_kinds.h"
#include "stream/passes/view.h"

#include <ctype.h>

struct adder {
	struct comparison *comparison;
	const struct profile *profile;
	const struct notes *notes;
	/// By event: its table, or NO_INDEX.
	uint32_t *tables;
	/// By context and by frame, once they were wanted.
	const char **context_cells, **thread_cells, **frame_cells;
	struct text text;
	struct arena scratch;
};

static void adder_release(struct adder *adder)
{
	text_release(&adder->text);
	arena_release(&adder->scratch);
}

void comparison_release(struct comparison *comparison)
{
	FOR_EACH(table, &comparison->tables)
		SET_RELEASE(table);
	VECTOR_RELEASE(&comparison->tables);
	namesakes_release(&comparison->namesakes);
	strings_release(&comparison->cells);
	arena_release(&comparison->arena);
}

static struct sum *new_sums(struct comparison *comparison)
{
	return arena_zeroed(&comparison->arena, comparison->profile_count, sizeof(struct sum));
}

static void add_pile_to(struct sum *sum, const struct pile *pile)
{
	*sum = (struct sum){ sum->samples + pile->sum.samples, sum->period + pile->sum.period };
}

static struct compared_table describe_event(const struct recording *recording, uint32_t index)
{
	const struct recorded_event *event = &recording->events.items[index];
	bool clock = attr_is_clock(&event->attr);
	bool of_view = index == recording_wait_event(recording) || !strcmp(event->name, WALL_EVENT_NAME);
	// The two clocks measure the same. The number of a tracepoint or a PMU means nothing on another machine.
	bool portable = !of_view && event->attr.type < PERF_TYPE_MAX && event->attr.type != PERF_TYPE_TRACEPOINT;
	return (struct compared_table){ .event = event->name,
					.type = portable ? event->attr.type : UINT32_MAX,
					.config = clock ? 0 : event->attr.config,
					.is_time = clock || of_view,
					.is_bytes = event->is_heap,
					.sides = of_view ? 0
							 : (event->attr.exclude_user ? 0 : SIDE_USER) |
								   (event->attr.exclude_kernel ? 0 : SIDE_KERNEL) };
}

static struct stint_error *add_table(struct comparison *comparison, struct compared_table table, uint32_t *index)
{
	*index = comparison->tables.count;
	table.event = arena_string(&comparison->arena, table.event, strlen(table.event));
	table.totals = new_sums(comparison);
	table.shown = new_sums(comparison);
	table.grains = arena_zeroed(&comparison->arena, comparison->profile_count, sizeof(*table.grains));
	TRY_ALLOC(table.event && table.totals && table.shown && table.grains &&
		  VECTOR_PUSH(&comparison->tables, table));
	return NULL;
}

/// By their names first, and then by what they count, as cycles and cycles:u.
static struct stint_error *match_events(struct adder *adder, const struct recording *recording, const bool *sampled)
{
	struct comparison *comparison = adder->comparison;
	bool *taken = arena_zeroed(&adder->scratch, comparison->tables.count, sizeof(*taken)), any = false;
	TRY_ALLOC(taken);
	for (int by_name = 1; by_name >= 0; by_name--) {
		for (uint32_t i = 0; i < recording->events.count; i++) {
			struct compared_table own = describe_event(recording, i);
			for (uint32_t t = 0; t < comparison->tables.count && sampled[i] && adder->tables[i] == NO_INDEX;
			     t++) {
				struct compared_table *table = &comparison->tables.items[t];
				if (taken[t] || (by_name ? strcmp(own.event, table->event) != 0
							 : own.type == UINT32_MAX || own.type != table->type ||
								   own.config != table->config))
					continue;
				adder->tables[i] = t;
				any = taken[t] = true;
				if (own.sides != table->sides && !table->unmatched_in)
					table->unmatched_in = comparison->added;
				if (!by_name)
					note(adder->notes, NOTE_INFO, "%s of %s is compared with %s", own.event,
					     recording->path, table->event);
			}
		}
	}
	if (!any)
		return error_cure(error_new(STINT_ERROR_USAGE, "%s has no samples of %s, which the baseline has",
					    recording->path, comparison->tables.items->event),
				  "Record both with the same -e.");
	FOR_EACH(table, &comparison->tables) {
		if (taken[table - comparison->tables.items])
			continue;
		note(adder->notes, NOTE_WARNING, "%s has no samples of %s", recording->path, table->event);
		table->unmatched_in = table->unmatched_in ? table->unmatched_in : comparison->added;
	}
	return NULL;
}

static struct stint_error *find_tables(struct adder *adder, const struct recording *recording)
{
	// To hold nothing is a result, if the heap was seen.
	uint32_t heap = recording->heap.grain ? recording_heap_event(recording) : NO_EVENT;
	if (!adder->profile->piles.count && heap == NO_EVENT)
		return error_new(STINT_ERROR_NOT_FOUND, "%s has no samples to compare", recording->path);
	bool *sampled = arena_zeroed(&adder->scratch, recording->events.count, sizeof(*sampled));
	TRY_ALLOC(sampled &&
		  (adder->tables = arena_alloc(&adder->scratch, recording->events.count * sizeof(uint32_t))));
	FOR_EACH(context, &adder->profile->contexts)
		sampled[context->key.event] = true;
	for (uint32_t i = 0; i < recording->events.count; i++) {
		adder->tables[i] = NO_INDEX;
		struct compared_table table = describe_event(recording, i);
		sampled[i] |= i == heap && !adder->profile->piles.count;
		table.is_sampled = sampled[i];
		// To have no samples of an event that was recorded is a result like any other.
		sampled[i] |= adder->comparison->steady;
		if (sampled[i] && !adder->comparison->added)
			TRY(add_table(adder->comparison, table, &adder->tables[i]));
	}
	return adder->comparison->added ? match_events(adder, recording, sampled) : NULL;
}

static const char *take_cells(struct adder *adder)
{
	const char *cells = strings_intern(&adder->comparison->cells, text_string(&adder->text), adder->text.count);
	adder->text.count = 0;
	return adder->text.failed ? NULL : cells;
}

/// FILE, unless it is NULL, stands for the frame's own.
static const char *cells_of(struct adder *adder, const struct subject *subject, const char *file)
{
	struct comparison *comparison = adder->comparison;
	for (size_t i = 0; i < comparison->keys.count; i++) {
		const struct column *key = comparison->keys.items[i];
		if (key->of_frame != !!subject->frame)
			continue;
		if (key == &file_key && file)
			text_name(&adder->text, file, 0);
		else if (key == &symbol_key && comparison->steady && subject->frame && !subject->frame->symbol)
			text_name(&adder->text,
				  file && !columns_have(&comparison->keys, &file_key) ? file : UNKNOWN_NAME, 0);
		else
			comparison->name_cell(&adder->text, key, subject);
		text_char(&adder->text, '\n');
	}
	return take_cells(adder);
}

/// Which worker of a pool gets the work is chance, and so is the id in a thread's or a container's name.
static struct stint_error *name_context(struct adder *adder, uint32_t index)
{
	const char *cells = cells_of(adder, &(struct subject){ &adder->profile->contexts.items[index].key }, NULL);
	TRY_ALLOC(adder->thread_cells[index] = cells);
	for (const char *at = cells; *at; at++)
		if (!adder->comparison->steady || !isdigit((unsigned char)*at))
			text_char(&adder->text, *at);
	TRY_ALLOC(adder->context_cells[index] = take_cells(adder));
	return NULL;
}

/// It goes by the baseline's names. Whether a function was inlined differs between builds, and so is left out.
static struct stint_error *name_frame(struct adder *adder, uint32_t index)
{
	struct frame frame = adder->profile->frames.items[index];
	struct function_name names = { 0 };
	if (frame.key.binary)
		TRY(namesakes_find(&adder->comparison->namesakes, &frame, &names));
	if (names.name && adder->comparison->steady)
		TRY_ALLOC(names.name = namesakes_stem(&adder->comparison->namesakes, names.name));
	struct symbol renamed = { .raw_name = names.name, .shown_name = names.name };
	if (frame.symbol) {
		renamed.start = frame.key.offset - frame_function_offset(&frame);
		frame.symbol = &renamed;
		frame.key.inlined = false;
	}
	adder->frame_cells[index] = cells_of(adder, &(struct subject){ .frame = &frame }, names.file);
	return adder->frame_cells[index] ? NULL : error_no_memory();
}

static bool is_fleeting(const struct frame *frame)
{
	return !frame->symbol || is_mark(frame->key.offset) || is_generated(frame);
}

static struct stint_error *add_to_row(struct adder *adder, struct compared_table *table, const struct pile *pile,
				      uint32_t frame, uint32_t height)
{
	struct comparison *comparison = adder->comparison;
	if (UNLIKELY(!adder->frame_cells[frame]))
		TRY(name_frame(adder, frame));
	struct compared_row *row =
		SET_ADD(table, { adder->context_cells[pile->key.context], adder->frame_cells[frame] });
	TRY_ALLOC(row && (row->sums || (row->sums = new_sums(comparison))));
	const char *thread = adder->thread_cells[pile->key.context];
	row->height = row->pile ? MIN(row->height, height) : height;
	if (thread != row->thread_cells && (!row->thread_cells || strcmp(thread, row->thread_cells) < 0))
		row->thread_cells = thread;
	if (comparison->steady && *row->key.frame_cells && !row->is_fleeting)
		row->is_fleeting = is_fleeting(&adder->profile->frames.items[frame]);
	if (row->pile != comparison->piles_seen)
		add_pile_to(&row->sums[comparison->added], pile);
	row->pile = comparison->piles_seen;
	return NULL;
}

static struct stint_error *add_pile(struct adder *adder, const struct pile *pile, const struct filter *filter)
{
	struct comparison *comparison = adder->comparison;
	const struct context_key *context = &adder->profile->contexts.items[pile->key.context].key;
	const struct frame *leaf = &adder->profile->frames.items[pile->key.leaf];
	if (adder->tables[context->event] == NO_INDEX || (comparison->steady && context->state != STATE_RUNNING))
		return NULL;
	struct compared_table *table = &comparison->tables.items[adder->tables[context->event]];
	add_pile_to(&table->totals[comparison->added], pile);
	if (!filter_shows_context(filter, context) || !filter_shows_place(filter, leaf->key.binary, leaf->symbol))
		return NULL;
	add_pile_to(&table->shown[comparison->added], pile);
	if (!adder->context_cells[pile->key.context])
		TRY(name_context(adder, pile->key.context));
	comparison->piles_seen++;
	TRY(add_to_row(adder, table, pile, pile->key.leaf, 0));
	for (size_t i = 0, depth = comparison->children ? chain_depth(adder->profile, pile) : 0; i < depth; i++)
		TRY(add_to_row(adder, table, pile, chain_frame(adder->profile, pile, i), i));
	return NULL;
}

uint64_t wait_grain(const struct recording *recording)
{
	if (!recording_has_wall_time(recording))
		return NS_PER_MS;
	const struct perf_event_attr *attr = &recording->events.items[recording_cpu_event(recording)].attr;
	return attr->freq ? MAX(NS_PER_SECOND / attr->sample_freq, 1) : attr->sample_period;
}

struct stint_error *comparison_add(struct comparison *comparison, const struct profile *profile,
				   const struct recording *recording, const struct filter *filter)
{
	SCOPED(adder) adder = { comparison, profile, comparison->steady ? NULL : recording->notes };
	TRY(find_tables(&adder, recording));
	uint32_t waits = recording_wait_event(recording);
	if (waits != NO_EVENT && adder.tables[waits] != NO_INDEX)
		comparison->tables.items[adder.tables[waits]].grains[comparison->added] = wait_grain(recording);
	uint32_t heap = recording_heap_event(recording);
	if (heap != NO_EVENT && adder.tables[heap] != NO_INDEX)
		comparison->tables.items[adder.tables[heap]].grains[comparison->added] = MAX(recording->heap.grain, 1);
	TRY(namesakes_learn(&comparison->namesakes, profile));
	FOR_EACH(file, &comparison->namesakes.latest.files)
		if (file->namesake != file->key && columns_have(&comparison->keys, &file_key))
			note(adder.notes, NOTE_INFO, "%s is compared with %s, which has the same functions", file->key,
			     file->namesake);
	adder.context_cells = arena_zeroed(&adder.scratch, profile->contexts.count, sizeof(char *));
	adder.thread_cells = arena_zeroed(&adder.scratch, profile->contexts.count, sizeof(char *));
	adder.frame_cells = arena_zeroed(&adder.scratch, profile->frames.count, sizeof(char *));
	TRY_ALLOC(adder.context_cells && adder.thread_cells && adder.frame_cells);
	FOR_EACH(pile, &profile->piles)
		TRY(add_pile(&adder, pile, filter));
	comparison->added++;
	return NULL;
}

const char *compared_cell(const struct comparison *comparison, const struct compared_row *row, size_t index)
{
	bool of_frame = comparison->keys.items[index]->of_frame;
	const char *cell = of_frame ? row->key.frame_cells : row->key.context_cells;
	for (size_t i = 0; i < index; i++)
		if (comparison->keys.items[i]->of_frame == of_frame)
			cell = strchr(cell, '\n') + 1;
	return cell;
}
