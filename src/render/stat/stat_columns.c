// --metric-only: a line for each place, and a column for each ratio or metric.
#include "render/stat/printer.h"

#include <math.h>

enum {
	LEAST_COLUMN_WIDTH = 20
};

struct stat_column {
	const char *label;
	/// It shows this event's ratio, unless it has a metric.
	uint32_t event;
	const struct planned_metric *planned;
};

struct stat_columns {
	VECTOR_OF(struct stat_column);
	struct arena labels;
};

static void stat_columns_release(struct stat_columns *columns)
{
	VECTOR_RELEASE(columns);
	arena_release(&columns->labels);
}

/// Its label is in the printer's scratch.
static void add_column(struct stat_printer *printer, struct stat_column column, struct stat_columns *columns)
{
	column.label = arena_format(&columns->labels, "%s", text_string(&printer->scratch));
	printer->out->failed |= !column.label || !VECTOR_PUSH(columns, column);
}

/// A unit alone would not tell one rate from another, nor one kind of core from the next.
static void label_ratio(struct stat_printer *printer, const struct count_row *column)
{
	bool shared = column->ratio.is_rate;
	FOR_EACH(row, printer->sheet)
		shared |= row->key.event != column->key.event && row->ratio.unit == column->ratio.unit;
	printer->scratch.count = 0;
	if (shared)
		text_format(&printer->scratch, "%s%s", row_event(printer->sheet, column)->event.name,
			    column->ratio.is_rate ? "" : " ");
	text_format(&printer->scratch, "%s%s", column->ratio.style == RATIO_PERCENT ? "% " : "", column->ratio.unit);
}

/// Nor would a metric's name.
static void label_metric(struct stat_printer *printer, const struct planned_metric *planned)
{
	printer->scratch.count = 0;
	text_put(&printer->scratch, planned->label);
	if (planned->kind)
		text_format(&printer->scratch, " [%s]", planned->kind);
}

/// Each cgroup has the same metrics, and a line of its own for them. NULL where lines are not by cgroup.
static const char *cgroup_of(const struct sheet *sheet, uint32_t event)
{
	return sheet->options.metrics ? sheet->tally->items[event].cgroup : NULL;
}

static bool in_same_cgroup(const struct sheet *sheet, uint32_t event, uint32_t other)
{
	return !strcmp(cgroup_of(sheet, event) ?: "", cgroup_of(sheet, other) ?: "");
}

static void print_cgroup(struct stat_printer *printer, const char *name)
{
	if (printer->style->format == STAT_JSON) {
		print_json_text(printer->out, "cgroup", name);
	} else if (printer->style->format == STAT_CSV) {
		print_csv_name(printer, name);
	} else {
		text_char(printer->out, ' ');
		text_name(printer->out, name, -CGROUP_WIDTH);
	}
}

static void find_columns(struct stat_printer *printer, struct stat_columns *columns)
{
	const struct sheet *sheet = printer->sheet;
	if (sheet->options.metrics) {
		FOR_EACH(planned, sheet->options.metrics) {
			if (!in_same_cgroup(sheet, planned->carrier, 0))
				break;
			label_metric(printer, planned);
			add_column(printer, (struct stat_column){ .planned = planned }, columns);
		}
		return;
	}
	for (uint32_t event = 0; event < sheet->tally->count; event++) {
		size_t at = 0;
		while (at < sheet->count && sheet->items[at].key.event != event)
			at++;
		if (at == sheet->count || !sheet->items[at].ratio.unit)
			continue;
		label_ratio(printer, &sheet->items[at]);
		add_column(printer, (struct stat_column){ .event = event }, columns);
	}
}

static int column_width(const char *label)
{
	return (int)MAX(text_name_length(label), LEAST_COLUMN_WIDTH);
}

void print_column_heading(struct stat_printer *printer)
{
	SCOPED(stat_columns) columns = { 0 };
	find_columns(printer, &columns);
	if (cgroup_of(printer->sheet, 0))
		print_cgroup(printer, printer->style->format == STAT_CSV ? "cgroup" : "");
	FOR_EACH(column, &columns) {
		if (printer->style->format == STAT_CSV)
			print_csv_name(printer, column->label);
		else
			text_name(printer->out, column->label, 1 + column_width(column->label));
	}
}

/// NAN if the rows from FIRST to END, which are one place's, lack it.
static double value_in(const struct sheet *sheet, const struct stat_column *column, const struct count_row *first,
		       const struct count_row *end, int *decimals)
{
	const struct planned_metric *wanted = column->planned;
	for (const struct count_row *row = first; row < end; row++) {
		*decimals = wanted ? metric_decimals(wanted) : ratio_decimals(&row->ratio);
		if (!wanted && row->key.event == column->event)
			return row->ratio.known ? row->ratio.value : NAN;
		for (uint32_t index = 0; wanted && index < row->metric_count; index++) {
			const struct metric_value *metric = &sheet->metrics.items[row->first_metric + index];
			if (metric->planned->metric.name == wanted->metric.name &&
			    metric->planned->kind == wanted->kind)
				return metric->value;
		}
	}
	return NAN;
}

static void print_cell(struct stat_printer *printer, const struct stat_column *column, const struct count_row *first,
		       const struct count_row *end)
{
	int decimals = 0;
	double value = value_in(printer->sheet, column, first, end, &decimals);
	printer->scratch.count = 0;
	if (!isnan(value) || (column->planned && printer->style->format == STAT_TEXT))
		text_format(&printer->scratch, "%.*f", decimals, value);
	const char *cell = text_string(&printer->scratch);
	if (printer->style->format == STAT_JSON)
		print_json_text(printer->out, column->label, *cell ? cell : "none");
	else if (printer->style->format == STAT_CSV)
		text_format(printer->out, "%s%s", cell, printer->style->separator);
	else
		text_format(printer->out, " %*s", column_width(column->label), cell);
}

void print_column_lines(struct stat_printer *printer)
{
	const struct sheet *sheet = printer->sheet;
	SCOPED(stat_columns) columns = { 0 };
	find_columns(printer, &columns);
	for (size_t first = 0, end = 0; first < sheet->count; first = end) {
		const struct row_key *key = &sheet->items[first].key;
		while (end < sheet->count && !memcmp(&sheet->items[end].key.place, &key->place, sizeof(key->place)) &&
		       in_same_cgroup(sheet, sheet->items[end].key.event, key->event))
			end++;
		print_line_start(printer, &sheet->items[first]);
		if (cgroup_of(sheet, key->event))
			print_cgroup(printer, cgroup_of(sheet, key->event));
		FOR_EACH(column, &columns)
			print_cell(printer, column, sheet->items + first, sheet->items + end);
		print_line_end(printer);
	}
}
