// perf's two tables: a row for each contended line, and then for each line a row for each offset and its code.
#include "analysis/c2c/sharing.h"

#include "base/bisect.h"

#include <inttypes.h>
#include <math.h>

enum {
	MOST_CELLS = 32,
	COUNT_WIDTH = 7,
	CYCLES_WIDTH = 8,
	ADDRESS_WIDTH = 18,
	SYMBOL_WIDTH = 30
};

#define LINE_RULE "  ----------------------------------------------------------------------\n"

/// A row that brings its own columns, since those depend on the flags. A zeroed one is empty.
struct drafted_row {
	struct table_column columns[MOST_CELLS + 1];
	union table_cell cells[MOST_CELLS];
	/// The two lines of the heading. An upper one may reach over the next columns, which then have none.
	const char *above[MOST_CELLS], *titles[MOST_CELLS];
	struct text texts[MOST_CELLS];
	size_t count;
};

static void drafted_row_release(struct drafted_row *row)
{
	for (size_t i = 0; i < row->count; i++)
		text_release(&row->texts[i]);
}

struct cell_heading {
	const char *key, *above, *title;
	int width;
};

static void add_cell(struct drafted_row *row, struct cell_heading heading, enum cell_kind kind, union table_cell cell)
{
	bool follows_share = row->count && row->columns[row->count - 1].kind == CELL_PERCENT;
	int width = heading.width ?: COUNT_WIDTH;
	row->columns[row->count] = (struct table_column){ heading.key, kind, width - (kind == CELL_PERCENT),
							  .before = follows_share ? "%  " : NULL };
	row->above[row->count] = heading.above;
	row->titles[row->count] = heading.title;
	row->cells[row->count++] = cell;
}

#define NUMBER(row, value, ...) \
	add_cell(row, (struct cell_heading){ __VA_ARGS__ }, CELL_NUMBER, (union table_cell){ value })
#define SHARE(row, part, whole, ...)                                      \
	add_cell(row, (struct cell_heading){ __VA_ARGS__ }, CELL_PERCENT, \
		 (union table_cell){ .percent = percent_of(part, whole) })
/// Gives the text to fill.
#define TEXT(row, ...)                                                                            \
	(add_cell(row, (struct cell_heading){ __VA_ARGS__ }, CELL_TEXT, (union table_cell){ 0 }), \
	 &(row)->texts[(row)->count - 1])

static int width_of(const struct table_column *column)
{
	return abs(column->width) + (column->kind == CELL_PERCENT);
}

static void text_heading_line(struct text *out, const struct drafted_row *row, const char *const *words)
{
	size_t end = out->count;
	text_char(out, '#');
	for (size_t i = 0; i < row->count; i++) {
		int width = width_of(&row->columns[i]);
		size_t start = end + 2;
		end = start + width;
		if (words && !words[i])
			continue;
		text_repeat(out, ' ', (ptrdiff_t)start - (ptrdiff_t)out->count);
		if (words)
			text_format(out, "%*s", row->columns[i].width < 0 ? 0 : width, words[i]);
		else
			text_repeat(out, '.', width);
	}
	text_char(out, '\n');
}

static void show_heading(struct table_sink *tables, const struct drafted_row *row)
{
	if (!tables->text)
		return;
	text_put(tables->text, "#\n");
	text_heading_line(tables->text, row, row->above);
	text_heading_line(tables->text, row, row->titles);
	text_heading_line(tables->text, row, NULL);
	text_put(tables->text, "#\n");
}

static struct stint_error *show_row(struct table_sink *tables, const char *name, struct drafted_row *row)
{
	for (size_t i = 0; i < row->count; i++) {
		if (row->columns[i].kind == CELL_TEXT)
			row->cells[i].text = text_string(&row->texts[i]);
		TRY_ALLOC(!row->texts[i].failed);
	}
	tables->row(tables, &(struct table_shape){ name, row->columns }, row->cells);
	return NULL;
}

/// Sorted, and without repeats.
struct number_set {
	VECTOR_OF(int64_t);
};

static struct stint_error *number_set_add(struct number_set *set, int64_t number)
{
	size_t place = BISECT(set->count, at, set->items[at] < number);
	if (place < set->count && set->items[place] == number)
		return NULL;
	TRY_ALLOC(VECTOR_ADD(set));
	memmove(set->items + place + 1, set->items + place, (set->count - 1 - place) * sizeof(*set->items));
	set->items[place] = number;
	return NULL;
}

/// As in 0-3,8.
static void text_number_set(struct text *out, const struct number_set *set)
{
	for (size_t i = 0, last; i < set->count; i = last + 1) {
		for (last = i; last + 1 < set->count && set->items[last + 1] == set->items[last] + 1;)
			last++;
		text_format(out, "%s%" PRId64, i ? "," : "", set->items[i]);
		if (last > i)
			text_format(out, "-%" PRId64, set->items[last]);
	}
}

/// The nodes that have the data, and in how many physical lines it was seen.
static struct stint_error *add_placement(struct drafted_row *row, const struct sharing *sharing,
					 struct touch_run touches)
{
	AUTO_VECTOR struct number_set places = { 0 };
	AUTO_VECTOR struct number_set nodes = { 0 };
	FOR_EACH(touch, &touches)
		if (touch->key.physical_line)
			TRY(number_set_add(&places, (int64_t)touch->key.physical_line));
	FOR_EACH(place, &places) {
		int node = memory_node_of(&sharing->nodes, *place);
		if (node != NO_NODE)
			TRY(number_set_add(&nodes, node));
	}
	struct text *text = TEXT(row, "data_nodes", .title = "Node", 4);
	text_number_set(text, &nodes);
	text_put(text, nodes.count ? "" : "N/A");
	NUMBER(row, places.count, "physical_lines", .title = "PA cnt", 6);
	return NULL;
}

static bool shows_peers(const struct sharing *sharing)
{
	return sharing->contention->outcomes & PEER_OUTCOMES;
}

static struct stint_error *draft_line(struct drafted_row *row, const struct sharing *sharing, size_t index)
{
	const struct cache_line *line = &sharing->lines.items[index];
	const uint64_t *of = line->counts.of;
	NUMBER(row, index, "line", .title = "Index", 5);
	const char *above =
		sharing->doubles_lines ? "------- Double-Cacheline -------" : "----------- Cacheline ----------";
	text_format(TEXT(row, "address", above, "Address", ADDRESS_WIDTH), "0x%" PRIx64, line->place.address);
	TRY(add_placement(row, sharing, line->touches));
	SHARE(row, contended_loads(sharing, &line->counts), contended_loads(sharing, &sharing->totals), "percent",
	      sharing->contention->above_share, sharing->contention->share_title);
	if (shows_peers(sharing)) {
		NUMBER(row, outcome_sum(&line->counts, PEER_OUTCOMES), "peer", "------- Load Peer -------", "Total");
		NUMBER(row, of[LOAD_LOCAL_PEER], "local_peer", .title = "Local");
		NUMBER(row, of[LOAD_REMOTE_PEER], "remote_peer", .title = "Remote");
	} else {
		NUMBER(row, outcome_sum(&line->counts, HITM_OUTCOMES), "hitm", "------- Load Hitm -------", "Total");
		NUMBER(row, of[LOAD_LOCAL_HITM], .title = "LclHitm");
		NUMBER(row, of[LOAD_REMOTE_HITM], .title = "RmtHitm");
	}
	NUMBER(row, of[ACCESS_ANY], "records", "Total", "records");
	NUMBER(row, of[LOAD_ANY], "loads", "Total", "Loads");
	NUMBER(row, of[STORE_ANY], "stores", "Total", "Stores");
	NUMBER(row, of[STORE_L1_HIT], "store_l1_hit", "--------- Stores --------", "L1Hit");
	NUMBER(row, of[STORE_L1_MISS], "store_l1_miss", .title = "L1Miss");
	NUMBER(row, of[STORE_NO_LEVEL], "store_no_level", .title = "N/A");
	NUMBER(row, of[LOAD_FILL_BUFFER], "fill_buffer", "----- Core Load Hit -----", "FB");
	NUMBER(row, of[LOAD_L1], "l1", .title = "L1");
	NUMBER(row, of[LOAD_L2], "l2", .title = "L2");
	NUMBER(row, of[LOAD_LAST_LEVEL], "last_level", "- LLC Load Hit --", "LclHit", 8);
	NUMBER(row, of[LOAD_LOCAL_HITM], "local_hitm", .title = "LclHitm");
	NUMBER(row, of[LOAD_REMOTE_CACHE], "remote_cache", "- RMT Load Hit --", "RmtHit", 8);
	NUMBER(row, of[LOAD_REMOTE_HITM], "remote_hitm", .title = "RmtHitm");
	NUMBER(row, of[LOAD_LOCAL_DRAM], "local_dram", "--- Load Dram ----", "Lcl", 8);
	NUMBER(row, of[LOAD_REMOTE_DRAM], "remote_dram", .title = "Rmt", 8);
	return NULL;
}

static struct outcome_counts counts_of(struct touch_run touches)
{
	struct outcome_counts counts = { 0 };
	FOR_EACH(touch, &touches)
		outcome_counts_add(&counts, touch->key.outcomes, touch->samples);
	return counts;
}

/// Of the samples that have the outcome, and none of those that are LEFT_OUT.
static uint64_t mean_cycles(struct touch_run touches, enum outcome outcome, uint32_t left_out)
{
	double cycles = 0, samples = 0;
	FOR_EACH(touch, &touches) {
		if (touch->key.outcomes & BIT(outcome) && !(touch->key.outcomes & left_out)) {
			cycles += (double)touch->cycles;
			samples += (double)touch->samples;
		}
	}
	return samples ? (uint64_t)MIN(nearbyint(cycles / samples), (double)INT64_MAX) : 0;
}

static void text_node_share(struct text *out, uint64_t part, uint64_t whole)
{
	if (whole)
		text_format(out, " %5.1f%%", percent_of(part, whole));
	else
		text_format(out, " %6s", "n/a");
}

static struct stint_error *text_node(struct text *out, const struct sharing *sharing, struct touch_run touches,
				     int node)
{
	text_format(out, "%s%d", out->count ? " " : "", node);
	if (!sharing->node_detail)
		return NULL;
	AUTO_VECTOR struct number_set cpus = { 0 };
	struct outcome_counts here = { 0 }, all = counts_of(touches);
	FOR_EACH(touch, &touches) {
		if (touch->key.cpu >= 0 && topology_site(&sharing->nodes.cpus, touch->key.cpu).node == node) {
			TRY(number_set_add(&cpus, touch->key.cpu));
			outcome_counts_add(&here, touch->key.outcomes, touch->samples);
		}
	}
	text_char(out, '{');
	if (sharing->node_detail > 1) {
		text_number_set(out, &cpus);
	} else {
		text_format(out, "%2zu", cpus.count);
		text_node_share(out, contended_loads(sharing, &here), contended_loads(sharing, &all));
		text_node_share(out, here.of[STORE_ANY], all.of[STORE_ANY]);
	}
	text_char(out, '}');
	return NULL;
}

static struct stint_error *add_nodes(struct drafted_row *row, const struct sharing *sharing, struct touch_run touches,
				     const struct number_set *cpus)
{
	AUTO_VECTOR struct number_set nodes = { 0 };
	FOR_EACH(cpu, cpus)
		TRY(number_set_add(&nodes, topology_site(&sharing->nodes.cpus, (int)*cpu).node));
	const char *title = !sharing->node_detail      ? "Node"
			    : sharing->node_detail > 1 ? "Node{cpu list}"
			    : shows_peers(sharing)     ? "Node{cpus %peers %stores}"
						       : "Node{cpus %hitms %stores}";
	struct text *text = TEXT(row, "nodes", .title = title, 4);
	FOR_EACH(node, &nodes)
		TRY(text_node(text, sharing, touches, (int)*node));
	return NULL;
}

/// The columns of names are as wide as the longest in the table.
struct name_widths {
	int symbol, file, source;
};

static void fit(struct drafted_row *row, int *width)
{
	*width = MAX(*width, (int)MAX(text_name_length(text_string(&row->texts[row->count - 1])),
				      strlen(row->titles[row->count - 1])));
	row->columns[row->count - 1].width = -*width;
}

static void add_names(struct drafted_row *row, const struct sharing *sharing, const struct touch *touch,
		      struct name_widths *widths, bool cuts)
{
	bool by_code = coalesces_by(sharing, COALESCE_CODE);
	if (by_code) {
		struct text *symbol = TEXT(row, "function", .title = "Symbol");
		text_put(symbol, !cuts ? "" : touch->key.ip >> 63 ? "[k] " : "[.] ");
		text_touch_function(symbol, touch);
		if (cuts && !sharing->full_symbols && symbol->count > SYMBOL_WIDTH)
			for (symbol->count = SYMBOL_WIDTH; (symbol->items[symbol->count] & 0xc0) == 0x80;)
				symbol->count--;
		fit(row, &widths->symbol);
	}
	if (by_code || coalesces_by(sharing, COALESCE_FILE)) {
		text_put(TEXT(row, "file", "Shared", "Object"),
			 touch->key.binary ? binary_short_name(touch->key.binary) : UNKNOWN_NAME);
		fit(row, &widths->file);
	}
	if (by_code && !sharing->hides_source) {
		struct text *source = TEXT(row, "source", .title = "Source:Line");
		text_touch_source(source, touch);
		text_put(source, source->count ? "" : "??:0");
		fit(row, &widths->source);
	}
}

struct offset_row {
	struct touch_run touches;
	struct outcome_counts counts;
};

struct offset_table {
	const struct sharing *sharing;
	struct table_sink *tables;
	struct name_widths widths;
	/// Of the line that is being shown.
	VECTOR(struct offset_row) rows;
};

static void offset_table_release(struct offset_table *table)
{
	VECTOR_RELEASE(&table->rows);
}

static struct stint_error *draft_offset(struct drafted_row *row, struct offset_table *table, size_t index,
					struct touch_run touches)
{
	const struct sharing *sharing = table->sharing;
	const struct touch *first = touches.items;
	const struct outcome_counts counts = counts_of(touches);
	const uint64_t *of = counts.of, *all = sharing->lines.items[index].counts.of;
	bool peers = shows_peers(sharing), is_text = table->tables->text;
	enum outcome remote = peers ? LOAD_REMOTE_PEER : LOAD_REMOTE_HITM,
		     local = peers ? LOAD_LOCAL_PEER : LOAD_LOCAL_HITM;
	if (is_text)
		text_put(TEXT(row, .title = "Num", 5), "");
	else
		NUMBER(row, index, "line");
	SHARE(row, of[remote], all[remote], "remote_percent", peers ? "-- Peer Snoop --" : "----- HITM -----",
	      peers ? "Rmt" : "RmtHitm");
	SHARE(row, of[local], all[local], "local_percent", .title = peers ? "Lcl" : "LclHitm");
	SHARE(row, of[STORE_L1_HIT], all[STORE_L1_HIT], "store_l1_hit_percent", "------- Store Refs ------", "L1 Hit");
	SHARE(row, of[STORE_L1_MISS], all[STORE_L1_MISS], "store_l1_miss_percent", .title = "L1 Miss");
	SHARE(row, of[STORE_NO_LEVEL], all[STORE_NO_LEVEL], "store_no_level_percent", .title = "N/A");
	text_format(TEXT(row, "offset", "--------- Data address ---------", "Offset", ADDRESS_WIDTH), "0x%" PRIx64,
		    first->key.offset);
	TRY(add_placement(row, sharing, touches));
	if (coalesces_by(sharing, COALESCE_PID))
		add_cell(row, (struct cell_heading){ "pid", .title = "Pid" }, CELL_SIGNED,
			 (union table_cell){ (int64_t)first->key.pid });
	if (coalesces_by(sharing, COALESCE_TID))
		text_format(TEXT(row, "thread", .title = "Tid", -23), "%7d:%s", first->key.tid,
			    first->comm ?: UNKNOWN_NAME);
	if (coalesces_by(sharing, COALESCE_CODE))
		text_format(TEXT(row, "code_address", .title = "Code address", ADDRESS_WIDTH), "0x%" PRIx64,
			    first->key.ip);
	NUMBER(row, mean_cycles(touches, remote, 0), "remote_cycles", "---------- cycles ----------",
	       peers ? "rmt peer" : "rmt hitm", CYCLES_WIDTH);
	NUMBER(row, mean_cycles(touches, local, 0), "local_cycles", NULL, peers ? "lcl peer" : "lcl hitm",
	       CYCLES_WIDTH);
	NUMBER(row, mean_cycles(touches, LOAD_ANY, HITM_OUTCOMES | PEER_OUTCOMES), "load_cycles", NULL, "load",
	       CYCLES_WIDTH);
	NUMBER(row, of[ACCESS_ANY], "records", "Total", "records");
	AUTO_VECTOR struct number_set cpus = { 0 };
	FOR_EACH(touch, &touches)
		if (touch->key.cpu >= 0)
			TRY(number_set_add(&cpus, touch->key.cpu));
	NUMBER(row, cpus.count ?: TABLE_UNKNOWN, "cpus", "cpu", "cnt", 8);
	add_names(row, sharing, first, &table->widths, is_text);
	return add_nodes(row, sharing, touches, &cpus);
}

static int compare_offset_rows(const void *first, const void *second, void *sharing)
{
	const struct offset_row *a = first, *b = second;
	return COMPARE(a->touches.items->key.offset, b->touches.items->key.offset)
		       ?: compare_contention(sharing, &a->counts, &b->counts) ?: COMPARE(a->touches.items, b->touches.items);
}

/// As in perf, a row with nothing but uncontended loads is left out.
static struct stint_error *find_rows(struct offset_table *table, size_t index)
{
	table->rows.count = 0;
	for (struct touch_run rest = table->sharing->lines.items[index].touches; rest.count;) {
		struct touch_run touches = sharing_next_row(table->sharing, &rest);
		struct offset_row row = { touches, counts_of(touches) };
		if (contended_loads(table->sharing, &row.counts) || row.counts.of[STORE_ANY])
			TRY_ALLOC(VECTOR_PUSH(&table->rows, row));
	}
	VECTOR_SORT(&table->rows, compare_offset_rows, table->sharing);
	return NULL;
}

static struct stint_error *show_offsets(struct offset_table *table, size_t index)
{
	const struct cache_line *line = &table->sharing->lines.items[index];
	const uint64_t *of = line->counts.of;
	bool peers = shows_peers(table->sharing);
	table_say(table->tables,
		  "%s" LINE_RULE "  %5zu  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64 "  %7" PRIu64
		  "  %#18" PRIx64 "\n" LINE_RULE,
		  index ? "\n" : "", index, of[peers ? LOAD_REMOTE_PEER : LOAD_REMOTE_HITM],
		  of[peers ? LOAD_LOCAL_PEER : LOAD_LOCAL_HITM], of[STORE_L1_HIT], of[STORE_L1_MISS],
		  of[STORE_NO_LEVEL], line->place.address);
	TRY(find_rows(table, index));
	FOR_EACH(offset, &table->rows) {
		SCOPED(drafted_row) row = { 0 };
		TRY(draft_offset(&row, table, index, offset->touches));
		TRY(show_row(table->tables, "offset", &row));
		TRY(show_callers(offset->touches, table->tables));
	}
	return NULL;
}

static struct stint_error *measure_names(struct offset_table *table, size_t index)
{
	TRY(find_rows(table, index));
	FOR_EACH(offset, &table->rows) {
		SCOPED(drafted_row) row = { 0 };
		add_names(&row, table->sharing, offset->touches.items, &table->widths, true);
	}
	return NULL;
}

struct stint_error *show_line_tables(const struct sharing *sharing, size_t count, struct analysis_run *run)
{
	struct table_sink *tables = run->tables;
	table_say(tables, "\n");
	show_banner(tables, 11, "Shared Data Cache Line Table");
	SCOPED(offset_table) table = { sharing, tables };
	for (size_t i = 0; i < count; i++) {
		SCOPED(drafted_row) row = { 0 };
		TRY(draft_line(&row, sharing, i));
		if (!i)
			show_heading(tables, &row);
		TRY(show_row(tables, "line", &row));
		TRY(measure_names(&table, i));
	}
	table_say(tables, "\n");
	show_banner(tables, 6, "Shared Cache Line Distribution Pareto");
	struct touch *first = count ? sharing->lines.items->touches.items : NULL;
	if (!first)
		return NULL;
	SCOPED(drafted_row) heading = { 0 };
	TRY(draft_offset(&heading, &table, 0, (struct touch_run){ first, 1 }));
	show_heading(tables, &heading);
	for (size_t i = 0; i < count; i++)
		TRY(show_offsets(&table, i));
	return NULL;
}
