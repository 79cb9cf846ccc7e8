#include "render/stat/stat.h"

#include "base/cell.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
	TIME_WIDTH = 16,
	COUNT_WIDTH = 18,
	LEAST_UNIT_WIDTH = 4,
	NAME_WIDTH = 32,
	CGROUP_WIDTH = 16,
	RATIO_WIDTH = 38,
	LEAST_COLUMN_WIDTH = 20,
};

static const struct place_kind {
	/// Its key in JSON and its column's name.
	const char *name;
	int width;
	bool shows_cell_count;
} place_kinds[] = {
	[BY_NOTHING] = { NULL },
	[BY_CPU] = { "cpu", 7 },
	[BY_CORE] = { "core", 18, true },
	[BY_DIE] = { "die", 12, true },
	[BY_SOCKET] = { "socket", 6, true },
	[BY_NODE] = { "node", 6, true },
	[BY_THREAD] = { "thread", 25 },
};

struct printer {
	const struct sheet *sheet;
	const struct stat_style *style;
	enum stat_stamp stamp;
	struct text *out;
	/// Holds a name while it is put together.
	struct text scratch;
	int unit_width;
};

static void printer_release(struct printer *printer)
{
	printer->out->failed |= printer->scratch.failed;
	text_release(&printer->scratch);
}

static void json_key(struct text *out, const char *key)
{
	if (out->count && *VECTOR_LAST(out) != '{')
		text_put(out, ", ");
	text_json_string(out, key);
	text_put(out, " : ");
}

static void json_text(struct text *out, const char *key, const char *value)
{
	json_key(out, key);
	text_json_string(out, value);
}

/// As in perf, it may hold the separator, as the terms of an event do.
static void csv_field(const struct printer *printer, const char *field)
{
	size_t start = printer->out->count;
	text_name(printer->out, field, 0);
	cells_defuse(printer->out, start, printer->style->separator);
	text_put(printer->out, printer->style->separator);
}

/// For a name that others chose, which must not move the columns that follow.
static void csv_name(const struct printer *printer, const char *name)
{
	size_t start = printer->out->count;
	text_name(printer->out, name, 0);
	cell_seal(printer->out, start, printer->style->separator);
	text_put(printer->out, printer->style->separator);
}

static const char *thread_name(const struct printer *printer, pid_t tid)
{
	const struct thread_name *thread = SET_FIND(&printer->sheet->tally->threads, tid);
	return thread && *thread->name ? thread->name : "unknown";
}

static const char *place_label(struct printer *printer, const struct count_place *place)
{
	struct text *label = &printer->scratch;
	const int *ids = place->ids;
	label->count = 0;
	if (place->kind == BY_CPU)
		text_format(label, "%s%d", printer->style->format == STAT_JSON ? "" : "CPU", ids[0]);
	else if (place->kind == BY_THREAD)
		text_format(label, "%s-%d", thread_name(printer, ids[0]), ids[0]);
	else
		text_format(label, "%c%d", place->kind == BY_NODE ? 'N' : 'S', ids[0]);
	if (place->kind == BY_DIE || place->kind == BY_CORE)
		text_format(label, "-D%d", ids[1]);
	if (place->kind == BY_CORE)
		text_format(label, "-C%d", ids[2]);
	return text_string(label);
}

static const char *event_label(struct printer *printer, const struct count_row *row)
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

static void print_stamp(const struct printer *printer)
{
	uint64_t ns = printer->sheet->tally->elapsed_ns;
	char time[32];
	snprintf(time, sizeof(time), "%" PRIu64 ".%09" PRIu64, (uint64_t)(ns / NS_PER_SECOND),
		 (uint64_t)(ns % NS_PER_SECOND));
	if (printer->style->format == STAT_CSV && printer->stamp != STAMP_NONE)
		csv_field(printer, printer->stamp == STAMP_TIME ? time : "summary");
	else if (printer->stamp == STAMP_TIME)
		text_format(printer->out, printer->style->format == STAT_JSON ? "\"interval\" : %s" : "%16s ", time);
}

/// Starts a line with its time and place.
static void start_line(struct printer *printer, const struct count_row *row)
{
	struct text *out = printer->out;
	enum stat_format format = printer->style->format;
	if (format == STAT_JSON)
		text_char(out, '{');
	print_stamp(printer);
	const struct count_place *place = &row->key.place;
	const struct place_kind *kind = &place_kinds[place->kind];
	if (!kind->name)
		return;
	if (format == STAT_JSON) {
		json_text(out, kind->name, place_label(printer, place));
	} else if (format == STAT_CSV) {
		(place->kind == BY_THREAD ? csv_name : csv_field)(printer, place_label(printer, place));
	} else if (place->kind == BY_THREAD) {
		text_name(out, thread_name(printer, place->ids[0]), 16);
		text_format(out, "-%-7d ", place->ids[0]);
	} else {
		text_name(out, place_label(printer, place), -kind->width);
	}
	if (!place_kinds[printer->sheet->options.aggregation].shows_cell_count)
		return;
	if (format == STAT_CSV)
		text_format(out, "%u%s", row->cells, printer->style->separator);
	else
		text_format(out, format == STAT_JSON ? ", \"counters\" : %u" : " %4u ", row->cells);
}

static void print_count(const struct printer *printer, const struct count_row *row)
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
	struct shown_ratio shown = { ratio->value, ratio->style == RATIO_THREE_DECIMALS ? 3 : 2 };
	size_t prefix = 0;
	for (; ratio->is_rate && shown.value >= 1000 && prefix + 1 < COUNT_OF(prefixes); prefix++)
		shown.value /= 1000;
	snprintf(shown.unit, sizeof(shown.unit), "%s%s", prefixes[prefix], ratio->unit);
	return shown;
}

static void print_text_row(struct printer *printer, const struct count_row *row)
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

static void print_csv_row(struct printer *printer, const struct count_row *row)
{
	struct text *out = printer->out;
	const struct tallied_event *event = row_event(printer->sheet, row);
	const char *separator = printer->style->separator;
	print_count(printer, row);
	text_put(out, separator);
	csv_field(printer, event->event.unit);
	csv_field(printer, event_label(printer, row));
	if (event->cgroup)
		csv_name(printer, event->cgroup);
	if (printer->sheet->elapsed_ns.count > 1)
		text_format(out, "%.2f%%%s", spread_percent(row), separator);
	text_format(out, "%.0f%s%.2f%s", row->running_ns.mean, separator, floor(running_percent(row)), separator);
	if (row->ratio.known) {
		struct shown_ratio shown = show_ratio(&row->ratio);
		text_format(out, "%.*f%s%s", shown.decimals, shown.value, separator, shown.unit);
	} else {
		text_put(out, separator);
	}
}

static void print_json_row(struct printer *printer, const struct count_row *row)
{
	struct text *out = printer->out;
	const struct tallied_event *event = row_event(printer->sheet, row);
	json_key(out, "counter-value");
	text_char(out, '"');
	print_count(printer, row);
	text_char(out, '"');
	json_text(out, "unit", event->event.unit);
	json_text(out, "event", event_label(printer, row));
	if (event->cgroup)
		json_text(out, "cgroup", event->cgroup);
	if (printer->sheet->elapsed_ns.count > 1)
		text_format(out, ", \"variance\" : %.2f", spread_percent(row));
	text_format(out, ", \"event-runtime\" : %.0f, \"pcnt-running\" : %.2f", row->running_ns.mean,
		    floor(running_percent(row)));
	if (row->ratio.known) {
		struct shown_ratio shown = show_ratio(&row->ratio);
		text_format(out, ", \"metric-value\" : \"%f\"", shown.value);
		json_text(out, "metric-unit", shown.unit);
	}
}

static void end_line(const struct printer *printer)
{
	text_put(printer->out, printer->style->format == STAT_JSON ? "}\n" : "\n");
}

/// With only_ratios, each event that has a ratio is a column. Gives any row of such an event, or NULL.
static const struct count_row *column_of(const struct sheet *sheet, size_t event)
{
	FOR_EACH(row, sheet)
		if (row->key.event == event)
			return row->ratio.unit ? row : NULL;
	return NULL;
}

/// A unit alone would not tell one rate from another, nor one kind of core from the next.
static const char *column_label(struct printer *printer, const struct count_row *column)
{
	bool shared = column->ratio.is_rate;
	FOR_EACH(row, printer->sheet)
		shared |= row->key.event != column->key.event && row->ratio.unit == column->ratio.unit;
	printer->scratch.count = 0;
	if (shared)
		text_format(&printer->scratch, "%s%s", row_event(printer->sheet, column)->event.name,
			    column->ratio.is_rate ? "" : " ");
	text_format(&printer->scratch, "%s%s", column->ratio.style == RATIO_PERCENT ? "% " : "", column->ratio.unit);
	return text_string(&printer->scratch);
}

static int column_width(const char *label)
{
	return (int)MAX(text_name_length(label), LEAST_COLUMN_WIDTH);
}

/// ROW is NULL where a place lacks the column's event.
static void print_column(struct printer *printer, const char *label, const struct count_row *row)
{
	char value[48] = "";
	if (row && row->ratio.known)
		snprintf(value, sizeof(value), "%.*f", show_ratio(&row->ratio).decimals, row->ratio.value);
	if (printer->style->format == STAT_JSON)
		json_text(printer->out, label, *value ? value : "none");
	else if (printer->style->format == STAT_CSV)
		csv_field(printer, value);
	else
		text_format(printer->out, " %*s", column_width(label), value);
}

static bool same_place(const struct count_row *a, const struct count_row *b)
{
	return !memcmp(&a->key.place, &b->key.place, sizeof(a->key.place));
}

static void print_ratio_lines(struct printer *printer)
{
	const struct sheet *sheet = printer->sheet;
	SCOPED(arena) arena = { 0 };
	const char **labels = arena_zeroed(&arena, sheet->tally->count + 1, sizeof(*labels));
	printer->out->failed |= !labels;
	for (size_t event = 0; labels && event < sheet->tally->count; event++) {
		const struct count_row *column = column_of(sheet, event);
		labels[event] = column ? arena_format(&arena, "%s", column_label(printer, column)) : NULL;
		printer->out->failed |= column && !labels[event];
	}
	for (size_t at = 0; labels && at < sheet->count;) {
		const struct count_row *first = &sheet->items[at];
		start_line(printer, first);
		for (size_t event = 0; event < sheet->tally->count; event++) {
			const struct count_row *row = &sheet->items[at];
			bool present = at < sheet->count && same_place(row, first) && row->key.event == event;
			if (labels[event])
				print_column(printer, labels[event], present ? row : NULL);
			at += present;
		}
		end_line(printer);
	}
}

static struct printer printer_for(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
				  struct text *out)
{
	size_t unit_width = LEAST_UNIT_WIDTH;
	FOR_EACH(event, sheet->tally)
		unit_width = MAX(unit_width, text_name_length(event->event.unit));
	return (struct printer){ sheet, style, stamp, out, .unit_width = (int)unit_width };
}

void stat_render_rows(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
		      struct text *out)
{
	SCOPED(printer) printer = printer_for(sheet, style, stamp, out);
	if (style->only_ratios) {
		print_ratio_lines(&printer);
		return;
	}
	FOR_EACH(row, sheet) {
		start_line(&printer, row);
		if (style->format == STAT_JSON)
			print_json_row(&printer, row);
		else if (style->format == STAT_CSV)
			print_csv_row(&printer, row);
		else
			print_text_row(&printer, row);
		end_line(&printer);
	}
}

static void print_place_heading(const struct printer *printer)
{
	enum aggregation aggregation = printer->sheet->options.aggregation;
	const struct place_kind *kind = &place_kinds[aggregation];
	bool csv = printer->style->format == STAT_CSV;
	if (printer->stamp == STAMP_TIME && csv)
		csv_field(printer, "time");
	else if (printer->stamp == STAMP_TIME)
		text_format(printer->out, "#%*s ", TIME_WIDTH - 1, "time");
	if (kind->name && csv)
		csv_field(printer, aggregation == BY_THREAD ? "comm-pid" : kind->name);
	else if (kind->name)
		text_name(printer->out, aggregation == BY_THREAD ? "            comm-pid" : kind->name, -kind->width);
	if (kind->shows_cell_count && csv)
		csv_field(printer, "ctrs");
	else if (kind->shows_cell_count)
		text_put(printer->out, " ctrs ");
}

void stat_render_heading(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
			 struct text *out)
{
	bool wanted =
		style->only_ratios ? style->format != STAT_JSON : style->format == STAT_TEXT && stamp == STAMP_TIME;
	if (!wanted)
		return;
	SCOPED(printer) printer = printer_for(sheet, style, stamp, out);
	print_place_heading(&printer);
	if (!style->only_ratios)
		text_format(out, "%*s %-*s events", COUNT_WIDTH, "counts", printer.unit_width, "unit");
	for (size_t event = 0; style->only_ratios && event < sheet->tally->count; event++) {
		const struct count_row *column = column_of(sheet, event);
		if (!column)
			continue;
		const char *label = column_label(&printer, column);
		if (style->format == STAT_CSV)
			csv_field(&printer, label);
		else
			text_name(out, label, 1 + column_width(label));
	}
	text_char(out, '\n');
}
