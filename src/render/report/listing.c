#include "render/report/listing.h"

#include "base/numbers.h"
#include "render/report/arrows.h"

#include <inttypes.h>

enum {
	SHARE_WIDTH = 8,
	PERIOD_WIDTH = 12,
	FEW_HOT_LINES = 5,
	LONGEST_ENCODING = 15,
};

#define NOTABLE_PERCENT 0.5
#define LARGE_PERCENT 5.0

/// A source line, or an instruction that has none.
struct hot_line {
	const struct sum *sums;
	const struct annotated_line *instruction;
};

struct printer {
	struct text *out;
	const struct annotation *annotation;
	const struct listing_style *style;
	/// For each event, what its shares are of.
	const struct sum *wholes;
	struct arrows arrows;
	VECTOR(struct hot_line) hot;
	int measure_width;
	unsigned address_width, encoding_size;
	bool has_source;
};

static void printer_release(struct printer *printer)
{
	arrows_release(&printer->arrows);
	VECTOR_RELEASE(&printer->hot);
}

static double share_of(const struct printer *printer, const struct sum *sums, size_t event)
{
	return printer->style->by_samples ? percent_of(sums[event].samples, printer->wholes[event].samples)
					  : percent_of(sums[event].period, printer->wholes[event].period);
}

static void text_measures(const struct printer *printer, const struct sum *sums)
{
	for (size_t i = 0; i < printer->annotation->event_count; i++) {
		double share = share_of(printer, sums, i);
		bool colour = printer->style->colour && share > NOTABLE_PERCENT;
		if (colour)
			text_put(printer->out, share >= LARGE_PERCENT ? "\033[31m" : "\033[32m");
		if (printer->style->measure == LISTING_PERCENT)
			text_format(printer->out, "%*.2f", printer->measure_width, share);
		else
			text_format(printer->out, " %*" PRIu64, printer->measure_width - 1,
				    printer->style->measure == LISTING_SAMPLES ? sums[i].samples : sums[i].period);
		if (colour)
			text_put(printer->out, "\033[m");
	}
}

static void text_source(const struct printer *printer, const struct annotated_source *source)
{
	struct text *out = printer->out;
	const char *path = source->key.line->file;
	text_put(out, printer->style->colour ? "\033[36m" : "");
	text_name(out, printer->style->full_paths ? path : basename(path), 0);
	text_format(out, ":%" PRIu64, source->key.line->number);
	if (source->key.inlined) {
		text_put(out, " (");
		text_name(out, source->key.inlined->raw_name, 0);
		text_char(out, ')');
	}
	text_put(out, printer->style->colour ? "\033[m" : "");
	if (source->text && *source->text) {
		text_put(out, printer->style->colour ? "  \033[1m" : "  ");
		text_name(out, source->text + strspn(source->text, " "), 0);
		text_put(out, printer->style->colour ? "\033[m" : "");
	}
	text_char(out, '\n');
}

static void text_position(const struct printer *printer, uint64_t address)
{
	if (printer->annotation->code.is_source)
		text_decimal(printer->out, address, printer->address_width, ' ');
	else
		text_hex(printer->out, address, printer->address_width, ' ');
}

static int compare_heat(const void *first, const void *second, void *main_event)
{
	const struct hot_line *a = first, *b = second;
	uint32_t event = *(const uint32_t *)main_event;
	int order = COMPARE(b->sums[event].period, a->sums[event].period);
	return order ? order : COMPARE(a->instruction, b->instruction);
}

static struct stint_error *text_hot_lines(struct printer *printer)
{
	const struct annotation *annotation = printer->annotation;
	FOR_EACH(line, &annotation->lines) {
		const struct annotated_source *source =
			line->source == NO_INDEX ? NULL : &annotation->sources.items[line->source];
		const struct sum *sums = source ? source->sums : line->sums;
		if (sums[annotation->main_event].samples &&
		    (!source || source->hottest == line - annotation->lines.items))
			TRY_ALLOC(VECTOR_PUSH(&printer->hot, (struct hot_line){ sums, line }));
	}
	VECTOR_SORT(&printer->hot, compare_heat, &annotation->main_event);
	if (!printer->style->all_hot_lines)
		printer->hot.count = MIN(printer->hot.count, FEW_HOT_LINES);
	FOR_EACH(hot, &printer->hot) {
		text_measures(printer, hot->sums);
		if (!annotation->code.is_source) {
			text_put(printer->out, "  at ");
			text_position(printer, hot->instruction->address);
		}
		text_put(printer->out, "  ");
		if (hot->instruction->source != NO_INDEX) {
			text_source(printer, &annotation->sources.items[hot->instruction->source]);
		} else {
			text_name(printer->out, hot->instruction->text, 0);
			text_char(printer->out, '\n');
		}
	}
	return NULL;
}

static void text_line(const struct printer *printer, const struct annotated_line *line)
{
	struct text *out = printer->out;
	const struct annotation *annotation = printer->annotation;
	if (line->kind == ANNOTATED_SOURCE) {
		text_repeat(out, ' ', (ptrdiff_t)annotation->event_count * printer->measure_width);
		text_put(out, " :   ");
		text_repeat(out, ' ', printer->address_width + 4 + 3 * printer->encoding_size);
	} else {
		text_measures(printer, line->sums);
		text_put(out, " :   ");
		text_position(printer, line->address);
		text_put(out, ":   ");
		for (size_t i = 0; i < MIN(line->size, printer->encoding_size); i++)
			text_format(out, "%02x ", line->bytes[i]);
		text_repeat(out, ' ', 3 * ((ptrdiff_t)printer->encoding_size - line->size));
	}
	text_arrows(out, &printer->arrows, annotation, line - annotation->lines.items);
	if (line->kind == ANNOTATED_SOURCE) {
		text_source(printer, &annotation->sources.items[line->source]);
		return;
	}
	text_put(out, printer->has_source ? "    " : "");
	text_name(out, line->text, 0);
	text_char(out, '\n');
}

static void text_heading(const struct printer *printer, const struct sampled_function *function,
			 const struct recording *recording)
{
	static const char *const titles[] = { "Percent", "Samples", "Period" };
	const struct listing_style *style = printer->style;
	struct text *out = printer->out;
	size_t start = out->count;
	text_format(out, "%*s |\tSource code%s of ", (int)function->table->event_count * printer->measure_width,
		    titles[style->measure], printer->annotation->code.is_source ? "" : " & Disassembly");
	text_name(out, binary_short_name(function->binary), 0);
	for (size_t i = 0; i < function->table->event_count; i++) {
		text_put(out, i ? ", " : " for ");
		text_name(out, recording->events.items[function->table->first_event + i].name, 0);
	}
	text_format(out, " (%" PRIu64 " samples, percent: %s %s)\n", function->sum.samples,
		    style->global ? "global" : "local", style->by_samples ? "hits" : "period");
	text_repeat(out, '-', (ptrdiff_t)(out->count - start) + 4);
	text_char(out, '\n');
}

struct stint_error *text_listing(struct text *out, const struct annotation *annotation,
				 const struct sampled_function *function, const struct rows *rows,
				 const struct recording *recording, const struct listing_style *style)
{
	SCOPED(printer) printer = {
		out,
		annotation,
		style,
		style->global ? &rows->totals[function->table->first_event] : annotation->totals,
		.measure_width = style->measure == LISTING_PERIOD ? PERIOD_WIDTH : SHARE_WIDTH,
		.address_width = annotation_address_width(annotation, 0),
	};
	FOR_EACH(line, &annotation->lines) {
		printer.has_source |= line->kind == ANNOTATED_SOURCE;
		if (style->encodings)
			printer.encoding_size = MAX(printer.encoding_size, MIN(line->size, LONGEST_ENCODING));
	}
	TRY(arrows_lay_out(annotation, &printer.arrows));

	text_put(out, "# ");
	text_name(out, binary_symbol_name(function->binary, function->symbol), 0);
	text_put(out, ": ");
	text_percent(out, percent_of(function->sum.period, table_period(rows, function->table)), 0, style->colour);
	text_put(out, " of all. Its hottest lines:\n");
	TRY(text_hot_lines(&printer));
	text_char(out, '\n');
	text_heading(&printer, function, recording);
	FOR_EACH(line, &annotation->lines)
		text_line(&printer, line);
	text_char(out, '\n');
	return NULL;
}
