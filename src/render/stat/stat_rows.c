// A line for each count, with its ratio or its metrics.
#include "render/stat/printer.h"

#include <math.h>
#include <stdio.h>

enum {
	COUNT_WIDTH = 18,
	NAME_WIDTH = 32,
	RATIO_WIDTH = 38,
};

static const char *event_label(struct stat_printer *printer, const struct count_row *row)
{
	const struct sheet *sheet = printer->sheet;
	const struct event *event = &row_event(sheet, row)->event;
	const char *slash = strchr(event->name, '/');
	bool tell_boxes_apart = event->uncore && event->pmu && sheet->options.aggregation == BY_CPU;
	bool name_all_cores = !event->uncore && slash && sheet->options.merge_cores;
	if (!(tell_boxes_apart || name_all_cores) || !event_has_twins(sheet->tally, row->key.event))
		return event->name;
	printer->scratch.count = 0;
	if (tell_boxes_apart)
		text_format(&printer->scratch, "%s [%s]", event->name, event->pmu);
	else
		text_format(&printer->scratch, "cpu%s", slash);
	return text_string(&printer->scratch);
}

static void print_count(const struct stat_printer *printer, const struct count_row *row)
{
	const struct tallied_event *event = row_event(printer->sheet, row);
	enum stat_format format = printer->style->format;
	double scale = event->event.scale;
	int width = format == STAT_TEXT ? COUNT_WIDTH : 0;
	int decimals = format == STAT_JSON ? 6 : floor(scale) == scale ? 0 : 2;
	if (!row->count.count)
		text_name(printer->out, event->supported ? "<not counted>" : "<not supported>", width);
	else
		text_format(printer->out, printer->style->big_numbers ? "%'*.*f" : "%*.*f", width, decimals,
			    row->count.mean * scale);
}

static double spread_percent(const struct count_row *row)
{
	return row->count.mean > 0 ? 100 * average_error(&row->count) / row->count.mean : 0;
}

static bool ran_throughout(const struct count_row *row)
{
	return row->enabled_ns.mean - row->running_ns.mean < 1;
}

static double running_percent(const struct count_row *row)
{
	return ran_throughout(row) ? 100 : 100 * row->running_ns.mean / row->enabled_ns.mean;
}

/// A ratio with the prefix that keeps a rate short.
struct shown_ratio {
	double value;
	int decimals;
	char unit[48];
};

static struct shown_ratio show_ratio(const struct ratio *ratio)
{
	static const char *const prefixes[] = { "", "K", "M", "G" };
	struct shown_ratio shown = { ratio->value, ratio_decimals(ratio) };
	size_t prefix = 0;
	for (; ratio->is_rate && shown.value >= 1000 && prefix + 1 < COUNT_OF(prefixes); prefix++)
		shown.value /= 1000;
	snprintf(shown.unit, sizeof(shown.unit), "%s%s", prefixes[prefix], ratio->unit);
	return shown;
}

static void print_metric(const struct stat_printer *printer, const struct count_row *row, uint32_t index)
{
	struct text *out = printer->out;
	const struct metric_value *metric = &printer->sheet->metrics.items[row->first_metric + index];
	const struct planned_metric *planned = metric->planned;
	if (printer->style->format == STAT_TEXT) {
		text_format(out, " # %8.*f ", metric_decimals(planned), metric->value);
		text_name(out, planned->label, 0);
	} else if (printer->style->format == STAT_CSV) {
		if (!isnan(metric->value))
			text_format(out, "%.*f", metric_decimals(planned), metric->value);
		text_put(out, printer->style->separator);
		print_csv_name(printer, planned->label);
		out->count -= out->failed ? 0 : strlen(printer->style->separator);
	} else {
		print_json_key(out, "metric-value");
		text_format(out, "\"%f\"", metric->value);
		print_json_text(out, "metric-unit", planned->label);
	}
}

/// One that cannot be counted has nothing to do with the count, so it is not put on the count's line.
static bool has_own_metric(const struct stat_printer *printer, const struct count_row *row)
{
	return row->metric_count && !printer->sheet->metrics.items[row->first_metric].planned->failure;
}

/// A further metric of a row has a line of its own, on which the count's columns are empty.
static void print_further_metric(struct stat_printer *printer, const struct count_row *row, uint32_t index)
{
	struct text *out = printer->out;
	const char *cgroup = row_event(printer->sheet, row)->cgroup;
	print_line_start(printer, row);
	if (printer->style->format == STAT_TEXT) {
		text_repeat(out, ' ',
			    COUNT_WIDTH + 1 + printer->unit_width + 1 + NAME_WIDTH + (cgroup ? 1 + CGROUP_WIDTH : 0));
	} else if (printer->style->format == STAT_CSV) {
		// The count, its unit and its event; the cgroup; any spread, the time running and its share.
		for (int field = 0; field < 3; field++)
			text_put(out, printer->style->separator);
		if (cgroup)
			print_csv_name(printer, cgroup);
		for (int field = printer->sheet->elapsed_ns.count > 1 ? 0 : 1; field < 3; field++)
			text_put(out, printer->style->separator);
	} else if (cgroup) {
		print_json_text(out, "cgroup", cgroup);
	}
	print_metric(printer, row, index);
	print_line_end(printer);
}

static void print_text_row(struct stat_printer *printer, const struct count_row *row)
{
	struct text *out = printer->out;
	const struct tallied_event *event = row_event(printer->sheet, row);
	print_count(printer, row);
	text_char(out, ' ');
	text_name(out, event->event.unit, -printer->unit_width);
	text_char(out, ' ');
	text_name(out, event_label(printer, row), -NAME_WIDTH);
	if (event->cgroup) {
		text_char(out, ' ');
		text_name(out, event->cgroup, -CGROUP_WIDTH);
	}
	size_t start = out->count;
	if (has_own_metric(printer, row))
		print_metric(printer, row, 0);
	if (row->ratio.known) {
		struct shown_ratio shown = show_ratio(&row->ratio);
		const char *sign = row->ratio.style == RATIO_PERCENT ? "%" : shown.decimals == 2 ? " " : "";
		text_format(out, " # %*.*f%s %s", 5 + shown.decimals, shown.decimals, shown.value, sign, shown.unit);
	}
	text_repeat(out, ' ', RATIO_WIDTH - (ptrdiff_t)(out->count - start));
	if (spread_percent(row) > 0)
		text_format(out, "  ( +-%6.2f%% )", spread_percent(row));
	if (!ran_throughout(row))
		text_format(out, "  (%.2f%%)", running_percent(row));
}

static void print_csv_row(struct stat_printer *printer, const struct count_row *row)
{
	struct text *out = printer->out;
	const struct tallied_event *event = row_event(printer->sheet, row);
	const char *separator = printer->style->separator;
	print_count(printer, row);
	text_put(out, separator);
	print_csv_field(printer, event->event.unit);
	print_csv_field(printer, event_label(printer, row));
	if (event->cgroup)
		print_csv_name(printer, event->cgroup);
	if (printer->sheet->elapsed_ns.count > 1)
		text_format(out, "%.2f%%%s", spread_percent(row), separator);
	text_format(out, "%.0f%s%.2f%s", row->running_ns.mean, separator, floor(running_percent(row)), separator);
	if (row->ratio.known) {
		struct shown_ratio shown = show_ratio(&row->ratio);
		text_format(out, "%.*f%s%s", shown.decimals, shown.value, separator, shown.unit);
	} else if (has_own_metric(printer, row)) {
		print_metric(printer, row, 0);
	} else {
		text_put(out, separator);
	}
}

static void print_json_row(struct stat_printer *printer, const struct count_row *row)
{
	struct text *out = printer->out;
	const struct tallied_event *event = row_event(printer->sheet, row);
	print_json_key(out, "counter-value");
	text_char(out, '"');
	print_count(printer, row);
	text_char(out, '"');
	print_json_text(out, "unit", event->event.unit);
	print_json_text(out, "event", event_label(printer, row));
	if (event->cgroup)
		print_json_text(out, "cgroup", event->cgroup);
	if (printer->sheet->elapsed_ns.count > 1)
		text_format(out, ", \"variance\" : %.2f", spread_percent(row));
	text_format(out, ", \"event-runtime\" : %.0f, \"pcnt-running\" : %.2f", row->running_ns.mean,
		    floor(running_percent(row)));
	if (row->ratio.known) {
		struct shown_ratio shown = show_ratio(&row->ratio);
		text_format(out, ", \"metric-value\" : \"%f\"", shown.value);
		print_json_text(out, "metric-unit", shown.unit);
	}
	if (has_own_metric(printer, row))
		print_metric(printer, row, 0);
}

void stat_render_rows(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
		      struct text *out)
{
	SCOPED(stat_printer) printer = printer_for(sheet, style, stamp, out);
	if (style->only_ratios) {
		print_column_lines(&printer);
		return;
	}
	FOR_EACH(row, sheet) {
		print_line_start(&printer, row);
		if (style->format == STAT_JSON)
			print_json_row(&printer, row);
		else if (style->format == STAT_CSV)
			print_csv_row(&printer, row);
		else
			print_text_row(&printer, row);
		print_line_end(&printer);
		for (uint32_t index = has_own_metric(&printer, row); index < row->metric_count; index++)
			print_further_metric(&printer, row, index);
	}
}

void stat_render_heading(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
			 struct text *out)
{
	bool wanted =
		style->only_ratios ? style->format != STAT_JSON : style->format == STAT_TEXT && stamp == STAMP_TIME;
	if (!wanted)
		return;
	SCOPED(stat_printer) printer = printer_for(sheet, style, stamp, out);
	print_place_heading(&printer);
	if (style->only_ratios)
		print_column_heading(&printer);
	else
		text_format(out, "%*s %-*s events", COUNT_WIDTH, "counts", printer.unit_width, "unit");
	text_char(out, '\n');
}
