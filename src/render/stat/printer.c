#include "render/stat/printer.h"

#include "base/cell.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	TIME_WIDTH = 16,
	LEAST_UNIT_WIDTH = 4,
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
	[BY_CLUSTER] = { "cluster", 20, true },
	[BY_CACHE] = { "cache", 22, true },
	[BY_THREAD] = { "thread", 25 },
};

void stat_printer_release(struct stat_printer *printer)
{
	printer->out->failed |= printer->scratch.failed || printer->sheet->failed;
	text_release(&printer->scratch);
}

void print_json_key(struct text *out, const char *key)
{
	if (out->count && *VECTOR_LAST(out) != '{')
		text_put(out, ", ");
	text_json_string(out, key);
	text_put(out, " : ");
}

void print_json_text(struct text *out, const char *key, const char *value)
{
	print_json_key(out, key);
	text_json_string(out, value);
}

void print_csv_field(const struct stat_printer *printer, const char *field)
{
	size_t start = printer->out->count;
	text_name(printer->out, field, 0);
	cells_defuse(printer->out, start, printer->style->separator);
	text_put(printer->out, printer->style->separator);
}

void print_csv_name(const struct stat_printer *printer, const char *name)
{
	size_t start = printer->out->count;
	text_name(printer->out, name, 0);
	cell_seal(printer->out, start, printer->style->separator);
	text_put(printer->out, printer->style->separator);
}

static const char *thread_name(const struct stat_printer *printer, pid_t tid)
{
	const struct thread_name *thread = SET_FIND(&printer->sheet->tally->threads, tid);
	return thread && *thread->name ? thread->name : "unknown";
}

static const char *place_label(struct stat_printer *printer, const struct count_place *place)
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
	if (place->kind == BY_DIE || place->kind == BY_CORE || place->kind == BY_CLUSTER || place->kind == BY_CACHE)
		text_format(label, "-D%d", ids[1]);
	if (place->kind == BY_CORE)
		text_format(label, "-C%d", ids[2]);
	else if (place->kind == BY_CLUSTER)
		text_format(label, "-CLS%d", ids[2]);
	else if (place->kind == BY_CACHE)
		text_format(label, "-L%d-ID%d", ids[2], ids[3]);
	return text_string(label);
}

static void print_stamp(const struct stat_printer *printer)
{
	uint64_t ns = printer->sheet->tally->elapsed_ns;
	char time[32];
	snprintf(time, sizeof(time), "%" PRIu64 ".%09" PRIu64, (uint64_t)(ns / NS_PER_SECOND),
		 (uint64_t)(ns % NS_PER_SECOND));
	if (printer->style->format == STAT_CSV && printer->stamp != STAMP_NONE)
		print_csv_field(printer, printer->stamp == STAMP_TIME ? time : "summary");
	else if (printer->stamp == STAMP_TIME)
		text_format(printer->out, printer->style->format == STAT_JSON ? "\"interval\" : %s" : "%16s ", time);
}

void print_line_start(struct stat_printer *printer, const struct count_row *row)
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
		print_json_text(out, kind->name, place_label(printer, place));
	} else if (format == STAT_CSV) {
		(place->kind == BY_THREAD ? print_csv_name : print_csv_field)(printer, place_label(printer, place));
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

void print_line_end(const struct stat_printer *printer)
{
	text_put(printer->out, printer->style->format == STAT_JSON ? "}\n" : "\n");
}

struct stat_printer printer_for(const struct sheet *sheet, const struct stat_style *style, enum stat_stamp stamp,
				struct text *out)
{
	size_t unit_width = LEAST_UNIT_WIDTH;
	FOR_EACH(event, sheet->tally)
		unit_width = MAX(unit_width, text_name_length(event->event.unit));
	return (struct stat_printer){ sheet, style, stamp, out, .unit_width = (int)unit_width };
}

void print_place_heading(const struct stat_printer *printer)
{
	enum aggregation aggregation = printer->sheet->options.aggregation;
	const struct place_kind *kind = &place_kinds[aggregation];
	bool csv = printer->style->format == STAT_CSV;
	if (printer->stamp == STAMP_TIME && csv)
		print_csv_field(printer, "time");
	else if (printer->stamp == STAMP_TIME)
		text_format(printer->out, "#%*s ", TIME_WIDTH - 1, "time");
	if (kind->name && csv)
		print_csv_field(printer, aggregation == BY_THREAD ? "comm-pid" : kind->name);
	else if (kind->name)
		text_name(printer->out, aggregation == BY_THREAD ? "            comm-pid" : kind->name, -kind->width);
	if (kind->shows_cell_count && csv)
		print_csv_field(printer, "ctrs");
	else if (kind->shows_cell_count)
		text_put(printer->out, " ctrs ");
}
