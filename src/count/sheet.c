#include "count/sheet.h"

#include "count/metrics/values.h"
#include "count/ratios.h"

#include <math.h>

static void average_add(struct average *average, double value)
{
	double distance = value - average->mean;
	average->mean += distance / ++average->count;
	average->squares += distance * (value - average->mean);
}

double average_error(const struct average *average)
{
	return average->count < 2 ? 0 : sqrt(average->squares / (average->count - 1) / average->count);
}

bool event_has_twins(const struct tally *tally, size_t index)
{
	FOR_EACH(other, tally)
		if (other != &tally->items[index] && other->event.origin == tally->items[index].event.origin)
			return true;
	return false;
}

static uint64_t growth(uint64_t now, uint64_t before)
{
	// A file's totals may go down.
	return now > before ? now - before : 0;
}

static struct reading reading_over(const struct tallied_event *event, const struct cell *cell, enum count_span span)
{
	if (span == SPAN_WHOLE)
		return cell->total;
	return (struct reading){
		.value = event->event.snapshot ? cell->total.value : growth(cell->total.value, cell->previous.value),
		.enabled_ns = growth(cell->total.enabled_ns, cell->previous.enabled_ns),
		.running_ns = growth(cell->total.running_ns, cell->previous.running_ns),
	};
}

/// On a hybrid CPU a task's event does not run while the task is on another kind of core. Nothing is missed then, as
/// its twin runs instead, so scaling must make up only for the time in which none of them ran.
static double running_with_twins(const struct tally *tally, const struct tallied_event *event, size_t cell,
				 enum count_span span)
{
	double running = 0;
	FOR_EACH(twin, tally)
		if (twin->event.origin == event->event.origin && cell < twin->cells.count)
			running += (double)reading_over(twin, &twin->cells.items[cell], span).running_ns;
	return running;
}

/// A metric may have no events on the other kinds of core, so its plan has a clock for its own. This gives what the
/// twins would have run for, if they had been multiplexed alike.
static double running_by_clock(const struct sheet *sheet, size_t index, size_t cell, enum count_span span)
{
	const struct metric_plan *plan = sheet->options.metrics;
	if (!plan || index >= plan->clocks.count || plan->clocks.items[index] == NO_EVENT)
		return 0;
	const struct tallied_event *event = &sheet->tally->items[index];
	const struct tallied_event *clock = &sheet->tally->items[plan->clocks.items[index]];
	struct reading own = reading_over(event, &event->cells.items[cell], span);
	uint64_t on_kind =
		cell < clock->cells.count ? reading_over(clock, &clock->cells.items[cell], span).running_ns : 0;
	return on_kind ? (double)own.enabled_ns * fmin((double)own.running_ns / (double)on_kind, 1) : 0;
}

static struct count_place place_of(const struct tally *tally, enum aggregation kind, const struct cell *cell)
{
	struct cpu_site site = topology_site(&tally->topology, cell->cpu);
	switch (kind) {
	case BY_CPU:
		return (struct count_place){ kind, { cell->cpu } };
	case BY_CORE:
		return (struct count_place){ kind, { site.socket, site.die, site.core } };
	case BY_DIE:
		return (struct count_place){ kind, { site.socket, site.die } };
	case BY_SOCKET:
		return (struct count_place){ kind, { site.socket } };
	case BY_NODE:
		return (struct count_place){ kind, { site.node } };
	case BY_CLUSTER:
		return (struct count_place){ kind, { site.socket, site.die, site.cluster } };
	case BY_CACHE:
		return (struct count_place){ kind, { site.socket, site.die, site.cache_level, site.cache } };
	case BY_THREAD:
		return (struct count_place){ kind, { cell->tid } };
	default:
		return (struct count_place){ BY_NOTHING };
	}
}

/// The boxes of an uncore PMU are summed unless each CPU is shown, and kinds of core only on request.
static uint32_t row_event_of(const struct sheet *sheet, size_t index)
{
	const struct tallied_event *events = sheet->tally->items;
	bool merged = events[index].event.uncore ? sheet->options.aggregation != BY_CPU : sheet->options.merge_cores;
	size_t first = merged ? 0 : index;
	while (first < index && !(events[first].supported == events[index].supported &&
				  events[first].event.origin == events[index].event.origin))
		first++;
	return (uint32_t)first;
}

/// TWINS_RUNNING is 0 unless the cell is a task's on a hybrid CPU.
static struct stint_error *add_reading(struct sheet *sheet, struct row_key key, struct reading reading,
				       double twins_running)
{
	struct count_row *row = SET_ADD(sheet, key);
	TRY_ALLOC(row);
	double enabled = (double)reading.enabled_ns, running = (double)reading.running_ns;
	double watched = MAX(running, twins_running), count = (double)reading.value, covered = running;
	if (!sheet->options.unscaled && watched > 0 && watched < enabled) {
		count = trunc(count * enabled / watched);
		covered = running * enabled / watched;
	}
	// Merged twins were all enabled for the same time.
	if (twins_running > 0 && sheet->options.merge_cores)
		enabled *= running / twins_running;
	row->sum.cells++;
	row->sum.count += count;
	row->sum.covered_ns += covered;
	row->sum.enabled_ns += enabled;
	row->sum.running_ns += running;
	return NULL;
}

static struct stint_error *add_to_whole_core(struct sheet *sheet, const struct tallied_event *event, struct row_key key,
					     struct reading reading)
{
	FOR_EACH(sibling, &event->cells) {
		struct count_place core = place_of(sheet->tally, BY_CORE, sibling);
		if (!memcmp(&core, &key.place, sizeof(core)))
			TRY(add_reading(sheet, (struct row_key){ key.event, place_of(sheet->tally, BY_CPU, sibling) },
					reading, 0));
	}
	return NULL;
}

static struct stint_error *add_event(struct sheet *sheet, size_t index, enum count_span span)
{
	const struct tally *tally = sheet->tally;
	const struct tallied_event *event = &tally->items[index];
	bool by_core = event->event.per_core && sheet->options.aggregation == BY_CPU;
	bool has_twins = event_has_twins(tally, index);
	struct row_key key = { .event = row_event_of(sheet, index) };
	for (size_t i = 0; i < event->cells.count; i++) {
		const struct cell *cell = &event->cells.items[i];
		struct reading reading = reading_over(event, cell, span);
		key.place = place_of(tally, by_core ? BY_CORE : sheet->options.aggregation, cell);
		if (by_core && sheet->options.core_sum_on_each_cpu)
			TRY(add_to_whole_core(sheet, event, key, reading));
		else
			TRY(add_reading(sheet, key, reading,
					has_twins && cell->cpu < 0 ? running_with_twins(tally, event, i, span)
								   : running_by_clock(sheet, index, i, span)));
	}
	return NULL;
}

struct stint_error *sheet_add(struct sheet *sheet, const struct tally *tally, enum count_span span)
{
	sheet->tally = tally;
	for (size_t index = 0; index < tally->count; index++)
		TRY(add_event(sheet, index, span));
	FOR_EACH(row, sheet) {
		if (!row->sum.cells)
			continue;
		row->cells = row->sum.cells;
		if (row->sum.running_ns > 0) {
			average_add(&row->count, row->sum.count);
			average_add(&row->covered_ns, row->sum.covered_ns);
		}
		average_add(&row->enabled_ns, row->sum.enabled_ns);
		average_add(&row->running_ns, row->sum.running_ns);
		memset(&row->sum, 0, sizeof(row->sum));
	}
	average_add(&sheet->elapsed_ns, (double)growth(tally->elapsed_ns, span == SPAN_WHOLE ? 0 : tally->previous_ns));
	return NULL;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct sheet_options *options = context;
	const struct count_row *a = left, *b = right;
	int by_event = COMPARE(a->key.event, b->key.event), by_place = COMPARE(a->key.place.kind, b->key.place.kind);
	for (size_t i = 0; i < COUNT_OF(a->key.place.ids) && !by_place; i++)
		by_place = COMPARE(a->key.place.ids[i], b->key.place.ids[i]);
	if (!options->places_first && options->aggregation == BY_THREAD)
		return by_event ?: COMPARE(b->count.mean, a->count.mean) ?: by_place;
	if (!options->places_first && options->aggregation == BY_CPU)
		return by_event ?: by_place;
	return by_place ?: by_event;
}

void sheet_finish(struct sheet *sheet)
{
	if (sheet->options.metrics)
		sheet_find_metrics(sheet);
	else
		sheet_find_ratios(sheet);
	// The rows are about to move.
	table_release(&sheet->table);
	size_t kept = 0;
	FOR_EACH(row, sheet)
		if (!sheet->options.hide_idle_threads || row->count.mean > 0)
			sheet->items[kept++] = *row;
	sheet->count = kept;
	VECTOR_SORT(sheet, compare_rows, &sheet->options);
}

void sheet_release(struct sheet *sheet)
{
	SET_RELEASE(sheet);
	VECTOR_RELEASE(&sheet->metrics);
}
