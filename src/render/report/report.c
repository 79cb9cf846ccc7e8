#include "render/report/report.h"

#include "base/cell.h"
#include "base/numbers.h"
#include "profile/keys/place.h"
#include "profile/rows/hierarchy.h"
#include "render/report/report_headings.h"
#include "render/script/slices.h"

enum {
	PERCENT_WIDTH = 8,
	COUNT_WIDTH = 12,
	LEVEL_INDENT = 3,
	ROWS_PER_SLICE = 1024,
	GRAPHS_PER_SLICE = 16
};

struct worker_space {
	struct tree tree;
	struct text cell;
	size_t key_widths[MOST_COLUMNS];
};

struct printer {
	struct slice_writer writer;
	struct rows *rows;
	const struct report_style *style;
	struct worker_space *spaces;

	struct row_table *table;
	struct columns columns, keys;
	/// By position among the columns, and among the keys.
	size_t widths[MOST_COLUMNS], key_widths[MOST_COLUMNS];
	struct hierarchy hierarchy;
};

static void printer_release(struct printer *printer)
{
	for (size_t i = 0; printer->spaces && i < workers_count(printer->writer.workers); i++) {
		tree_release(&printer->spaces[i].tree);
		text_release(&printer->spaces[i].cell);
	}
	free(printer->spaces);
	hierarchy_release(&printer->hierarchy);
	slice_writer_release(&printer->writer);
}

static const char *title_of(const struct printer *printer, const struct column *column)
{
	bool beside_children = printer->style->says_self || columns_have(&printer->columns, &children_measure);
	return column == &overhead_measure && beside_children ? "Self" : column->title;
}

/// Whether two cells certainly have the same text. Most rows are far down the table, where they are in the order of
/// their keys.
static inline bool same_key_cell(const struct column *key, const struct subject *a, const struct subject *b)
{
	return key == &comm_key ? a->context == b->context
				: key == &file_key && a->frame->key.binary == b->frame->key.binary;
}

static bool is_as_wide(const struct column *key, const struct subject *a, const struct subject *b)
{
	return key == &symbol_key ? !a->frame->symbol && !b->frame->symbol : same_key_cell(key, a, b);
}

/// How wide perf makes a key's column for the sake of a row whose cell has this length.
static size_t cell_width(const struct column *key, const struct row *row, size_t length)
{
	if (key == &file_key && !row->subject.frame->key.binary)
		return ADDRESS_DIGITS;
	if (key == &symbol_key && !row->subject.frame->symbol)
		return strlen("[.] 0x") + ADDRESS_DIGITS;
	return MAX(length, key->least_width);
}

static struct stint_error *measure_slice(void *context, size_t slice, unsigned worker)
{
	struct printer *printer = context;
	struct worker_space *space = &printer->spaces[worker];
	size_t end = MIN((slice + 1) * ROWS_PER_SLICE, printer->table->row_count);
	for (const struct row *row = printer->table->rows + slice * ROWS_PER_SLICE; row < printer->table->rows + end;
	     row++) {
		row_look_ahead(row, printer->table->rows + end);
		for (size_t i = 0; i < printer->keys.count; i++) {
			const struct column *key = printer->keys.items[i];
			if (row > printer->table->rows && is_as_wide(key, &row->subject, &row[-1].subject))
				continue;
			space->cell.count = 0;
			text_key_cell(&space->cell, key, row, printer->style->cells);
			space->key_widths[i] = MAX(space->key_widths[i], cell_width(key, row, space->cell.count));
		}
	}
	return space->cell.failed ? error_no_memory() : NULL;
}

/// For one event. A number is never cut.
static unsigned measure_width(const struct printer *printer, size_t position)
{
	const struct column *measure = printer->columns.items[position];
	unsigned least = measure->is_count ? COUNT_WIDTH : measure->least_width ?: PERCENT_WIDTH;
	return MAX(least, printer->style->widths.items[position]);
}

/// Cuts the cell that began at START to the width that was asked for, between letters.
static void cut_cell(struct text *out, size_t start, size_t width)
{
	if (LIKELY(!width) || out->count - start <= width)
		return;
	for (out->count = start + width; out->count > start && (out->items[out->count] & 0xc0) == 0x80;)
		out->count--;
}

static struct stint_error *measure_columns(struct printer *printer)
{
	struct workers *workers = printer->writer.workers;
	TRY(workers_run(workers, howmany(printer->table->row_count, ROWS_PER_SLICE), measure_slice, printer));
	for (size_t i = 0, key = 0; i < printer->columns.count; i++) {
		const struct column *column = printer->columns.items[i];
		if (is_measure(column)) {
			printer->widths[i] = printer->table->event_count * measure_width(printer, i);
			continue;
		}
		size_t width = text_name_length(column->title);
		for (size_t worker = 0; worker < workers_count(workers); worker++) {
			width = MAX(width, printer->spaces[worker].key_widths[key]);
			printer->spaces[worker].key_widths[key] = 0;
		}
		printer->key_widths[key++] = width;
		printer->widths[i] = printer->style->widths.items[i] ?: width;
	}
	return NULL;
}

static const char *separator_of(const struct printer *printer)
{
	return printer->style->separator ? printer->style->separator : "  ";
}

static void text_column_headings(struct text *out, const struct printer *printer)
{
	const struct columns *columns = &printer->columns;
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = columns->items[i];
		int width = (int)printer->widths[i];
		text_put(out, i ? separator_of(printer) : "# ");
		size_t start = out->count;
		text_name(out, title_of(printer, column),
			  is_measure(column) || column->is_right_aligned ? width : -width);
		cut_cell(out, start, is_measure(column) ? 0 : printer->style->widths.items[i]);
	}
	text_char(out, '\n');
	if (printer->style->separator)
		return;
	for (size_t i = 0; i < columns->count; i++) {
		text_put(out, i ? "  " : "# ");
		text_repeat(out, '.', (ptrdiff_t)printer->widths[i]);
	}
	text_put(out, "\n#\n");
}

static ptrdiff_t deepest_indent(const struct printer *printer)
{
	return printer->style->separator ? 0 : ((ptrdiff_t)printer->keys.count - 1) * LEVEL_INDENT;
}

static void text_hierarchy_headings(struct text *out, const struct printer *printer)
{
	const struct columns *columns = &printer->columns;
	text_put(out, "# ");
	size_t start = out->count;
	text_repeat(out, ' ', deepest_indent(printer));
	for (size_t i = 0; i < columns->count; i++)
		if (is_measure(columns->items[i]))
			text_format(out, "%*s%s", (int)printer->widths[i], title_of(printer, columns->items[i]),
				    separator_of(printer));
	size_t measures_width = out->count - start - strlen("  "), keys_width = 0;
	start = out->count;
	for (size_t level = 0; level < printer->keys.count; level++) {
		const char *title = printer->keys.items[level]->title;
		text_put(out, level ? " / " : "");
		text_name(out, title + strspn(title, " "), 0);
		keys_width = MAX(keys_width, level * LEVEL_INDENT + printer->key_widths[level]);
	}
	keys_width = MAX(keys_width, out->count - start);
	text_put(out, "\n# ");
	if (!printer->style->separator) {
		text_repeat(out, '.', (ptrdiff_t)measures_width);
		text_put(out, "  ");
	}
	for (size_t i = 0; printer->style->separator && i < columns->count; i++) {
		if (is_measure(columns->items[i])) {
			text_repeat(out, '.', (ptrdiff_t)printer->widths[i]);
			text_put(out, printer->style->separator);
		}
	}
	text_repeat(out, '.', (ptrdiff_t)keys_width);
	text_put(out, "\n#\n");
}

static void text_measure(struct text *out, const struct printer *printer, size_t position, const struct row *row)
{
	const struct column *measure = printer->columns.items[position];
	bool aligned = !printer->style->separator;
	const unsigned width = measure_width(printer, position);
	size_t start = out->count;
	for (size_t i = 0; i < printer->table->event_count; i++) {
		uint64_t value = measure->measure(&row->measures[i]);
		text_char(out, ' ');
		if (measure->is_duration)
			text_milliseconds(out, value, aligned ? width - 1 : 0);
		else if (measure->is_count)
			text_decimal(out, value, aligned ? width - 1 : 0, ' ');
		else
			text_percent(out,
				     percent_of(value,
						measure_whole(printer->rows, measure, printer->table->first_event + i)),
				     aligned ? width - 2 : 0, printer->style->colour && aligned);
	}
	text_repeat(out, ' ', (ptrdiff_t)(start + printer->widths[position] - out->count));
}

/// Appends a key's cell, and returns how far it falls short of WIDTH.
static ptrdiff_t text_sealed_cell(struct text *out, const struct printer *printer, const struct column *key,
				  const struct row *row, size_t width)
{
	size_t start = out->count;
	text_key_cell(out, key, row, printer->style->cells);
	if (printer->style->separator)
		cell_seal(out, start, printer->style->separator);
	return (ptrdiff_t)(start + width - out->count);
}

static void text_key(struct text *out, const struct printer *printer, size_t position, const struct row *row)
{
	const struct column *key = printer->columns.items[position];
	size_t start = out->count;
	ptrdiff_t padding = text_sealed_cell(out, printer, key, row, printer->widths[position]);
	const size_t asked = printer->style->widths.items[position];
	if (UNLIKELY(asked)) {
		cut_cell(out, start, asked);
		padding = (ptrdiff_t)(start + asked - out->count);
	}
	if (padding <= 0 || (key->is_ragged && position + 1 == printer->columns.count))
		return;
	size_t length = out->count - start;
	text_repeat(out, ' ', padding);
	if (key->is_right_aligned && !out->failed) {
		memmove(out->items + start + padding, out->items + start, length);
		memset(out->items + start, ' ', padding);
	}
}

static inline bool same_cell(const struct printer *printer, const struct column *column, const struct row *a,
			     const struct row *b)
{
	if (!is_measure(column))
		return same_key_cell(column, &a->subject, &b->subject);
	return printer->table->event_count == 1 && column->measure(a->measures) == column->measure(b->measures);
}

/// Where a row's text is, and where each of its columns starts in that.
struct row_text {
	const struct row *row;
	size_t start, columns[MOST_COLUMNS];
};

/// Far down a table, a row differs from the LAST only in its last column. So the text of the others is copied.
static void text_row(struct text *out, const struct printer *printer, const struct row *row, struct row_text *last)
{
	const struct columns *columns = &printer->columns;
	size_t same = 0, start = out->count;
	while (last->row && same + 1 < columns->count && same_cell(printer, columns->items[same], row, last->row))
		same++;
	char *room = same ? text_room(out, last->columns[same]) : NULL;
	if (room)
		text_end_at(out, mempcpy(room, out->items + last->start, last->columns[same]));
	for (size_t i = same; i < columns->count; i++) {
		if (i ? i > same : !printer->style->separator)
			text_put(out, separator_of(printer));
		last->columns[i] = out->count - start;
		if (is_measure(columns->items[i]))
			text_measure(out, printer, i, row);
		else
			text_key(out, printer, i, row);
	}
	text_char(out, '\n');
	last->row = row;
	last->start = start;
}

static void text_nested_row(struct text *out, const struct printer *printer, const struct nested_row *nested)
{
	const struct columns *columns = &printer->columns;
	text_repeat(out, ' ', (ptrdiff_t)nested->level * LEVEL_INDENT);
	for (size_t i = 0; i < columns->count; i++) {
		if (is_measure(columns->items[i])) {
			text_put(out, i || !printer->style->separator ? separator_of(printer) : "");
			text_measure(out, printer, i, &nested->row);
		}
	}
	text_repeat(out, ' ', deepest_indent(printer));
	text_put(out, separator_of(printer));
	const struct column *key = printer->keys.items[nested->level];
	ptrdiff_t padding = text_sealed_cell(out, printer, key, &nested->row, printer->key_widths[nested->level]);
	text_repeat(out, ' ', key->is_ragged || key->is_right_aligned ? 0 : padding);
	text_char(out, '\n');
}

static struct stint_error *format_rows(void *context, size_t first, size_t end, unsigned worker, struct text *out)
{
	struct printer *printer = context;
	struct row_text last = { 0 };
	for (size_t i = first; i < end; i++) {
		const struct row *row =
			printer->style->hierarchy ? &printer->hierarchy.items[i].row : &printer->table->rows[i];
		if (printer->style->hierarchy) {
			text_nested_row(out, printer, &printer->hierarchy.items[i]);
		} else {
			row_look_ahead(row, printer->table->rows + end);
			text_row(out, printer, row, &last);
		}
		size_t graph = out->count;
		TRY(text_graph(out, printer->rows, row, &printer->style->graph, &printer->spaces[worker].tree));
		if (printer->style->separator)
			cells_defuse(out, graph, printer->style->separator);
	}
	return NULL;
}

/// Slices are short where trees make rows costly, and long where most rows have none.
static size_t rows_per_slice(const struct row_table *table)
{
	size_t with_chains = 0;
	for (size_t i = 0; i < table->row_count; i++)
		with_chains += table->rows[i].chain_count > 0;
	return with_chains ? MAX(GRAPHS_PER_SLICE, MIN(table->row_count / ROWS_PER_SLICE, ROWS_PER_SLICE))
			   : ROWS_PER_SLICE;
}

static struct stint_error *write_table(struct printer *printer, const struct recording *recording, struct text *out)
{
	const struct report_style *style = printer->style;
	printer->columns = columns_of_table(&style->columns, recording, printer->table, style->hierarchy);
	printer->keys = columns_keys(&printer->columns);
	TRY(measure_columns(printer));
	size_t lines = printer->table->row_count;
	if (style->hierarchy) {
		hierarchy_release(&printer->hierarchy);
		TRY(hierarchy_build(printer->rows, printer->table, &printer->keys, style->least_percent,
				    &printer->hierarchy));
		lines = printer->hierarchy.count;
	}
	if (!style->quiet) {
		text_table_title(out, printer->rows, printer->table, recording, style);
		(style->hierarchy ? text_hierarchy_headings : text_column_headings)(out, printer);
	}
	cells_defuse(out, 0, style->separator);
	TRY(text_flush(out, printer->writer.fd));
	TRY(write_slices(&printer->writer, lines, rows_per_slice(printer->table), format_rows, printer));
	text_put(out, "\n\n");
	return NULL;
}

struct stint_error *write_report(struct rows *rows, const struct recording *recording, const struct census *census,
				 const struct report_style *style, struct workers *workers, int fd)
{
	SCOPED(printer) printer = { { workers, fd }, rows, style };
	TRY_ALLOC(printer.spaces = calloc(workers_count(workers), sizeof(*printer.spaces)));
	SCOPED(text) out = { 0 };
	if (!style->quiet)
		text_report_opening(&out, rows->request->filter, census);
	FOR_EACH(table, &rows->tables) {
		printer.table = table;
		TRY(write_table(&printer, recording, &out));
	}
	if (!style->quiet)
		text_counted_events(&out, rows, recording, census);
	cells_defuse(&out, 0, style->separator);
	return text_flush(&out, fd);
}
