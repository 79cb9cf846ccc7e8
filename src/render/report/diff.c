#include "render/report/diff_printer.h"

#include "base/cell.h"
#include "base/numbers.h"
#include "profile/source_text.h"

#include <inttypes.h>
#include <stdio.h>

static void diff_printer_release(struct diff_printer *printer)
{
	VECTOR_RELEASE(&printer->ranking);
	VECTOR_RELEASE(&printer->figures);
	text_release(&printer->cell);
}

void text_compared_cell(struct text *out, const struct column *key, const struct subject *subject)
{
	text_key_cell(out, key, &(struct row){ *subject }, (struct cell_style){ 0 });
}

static bool add_figure(struct diff_printer *printer, enum figure figure, size_t profile, int width, const char *title)
{
	struct figure_column column = { figure, profile };
	int length = printer->comparison->profile_count > 2
			     ? snprintf(column.title, sizeof(column.title), "%s/%zu", title, profile)
			     : snprintf(column.title, sizeof(column.title), "%s", title);
	column.width = MAX(width, length);
	return VECTOR_PUSH(&printer->figures, column);
}

static struct stint_error *choose_figures(struct diff_printer *printer)
{
	static const struct {
		char title[16];
		int width;
	} changes[] = {
		[CHANGE_DELTA_ABS] = { "Delta Abs", 7 }, [CHANGE_DELTA] = { "Delta", 7 },
		[CHANGE_RATIO] = { "Ratio", 14 },	 [CHANGE_WEIGHTED] = { "Weighted diff", 14 },
		[CHANGE_TIME] = { "Change", 14 },
	};
	const struct diff_style *style = printer->style;
	bool in_time = style->method.kind == CHANGE_TIME, in_ms = in_time && printer->table->is_time;
	bool periods = style->periods || (in_time && !in_ms);
	TRY_ALLOC(add_figure(printer, FIGURE_BASELINE, 0, 8, "Baseline"));
	TRY_ALLOC(!periods || add_figure(printer, FIGURE_PERIOD, 0, 14, "Base period"));
	TRY_ALLOC(!in_ms || add_figure(printer, FIGURE_TIME, 0, 11, "Base ms"));
	for (size_t i = 1; i < printer->comparison->profile_count; i++) {
		TRY_ALLOC(!in_ms || add_figure(printer, FIGURE_TIME, i, 11, "New ms"));
		TRY_ALLOC(add_figure(printer, FIGURE_CHANGE, i, in_ms ? 11 : changes[style->method.kind].width,
				     in_ms ? "Change ms" : changes[style->method.kind].title));
		TRY_ALLOC(!in_time || add_figure(printer, FIGURE_GROWTH, i, 9, "Growth"));
		TRY_ALLOC(!style->formulas || add_figure(printer, FIGURE_FORMULA, i, 70, "Formula"));
		TRY_ALLOC(!periods || add_figure(printer, FIGURE_PERIOD, i, 14, "Period"));
	}
	return NULL;
}

static void text_change(struct text *out, const struct diff_printer *printer, const struct sum *sums, size_t profile)
{
	const struct change_method *method = &printer->style->method;
	double value = change_value(method, printer->table, sums, profile);
	if (method->kind == CHANGE_TIME)
		text_format(out, "%+.*f", printer->table->is_time ? 2 : 0,
			    value / (printer->table->is_time ? NS_PER_MS : 1));
	else if (!sums[profile].samples)
		return;
	else if (method->kind == CHANGE_DELTA || method->kind == CHANGE_DELTA_ABS)
		text_format(out, "%+.2f%%", value);
	else if (!sums[0].samples)
		text_put(out, "N/A");
	else
		text_format(out, "%14.*f", method->kind == CHANGE_RATIO ? 6 : 0, value);
}

static void text_growth(struct text *out, const struct sum *sums, size_t profile)
{
	if (sums[0].period)
		text_format(out, "%+.1f%%", percent_of(sums[profile].period, sums[0].period) - 100);
	else if (sums[profile].period)
		text_put(out, "new");
}

static void text_formula(struct text *out, const struct diff_printer *printer, const struct sum *sums, size_t profile)
{
	const struct change_method *method = &printer->style->method;
	const struct sum *wholes = method->relative ? printer->table->shown : printer->table->totals;
	uint64_t old = sums[0].period, new = sums[profile].period;
	if (method->kind == CHANGE_TIME)
		text_format(out, "%" PRIu64 " - %" PRIu64, new, old);
	else if (!sums[profile].samples)
		return;
	else if (method->kind == CHANGE_RATIO)
		text_format(out, "%" PRIu64 " / %" PRIu64, new, old);
	else if (method->kind == CHANGE_WEIGHTED)
		text_format(out, "(%" PRIu64 " * %" PRIu64 ") - (%" PRIu64 " * %" PRIu64 ")", new, method->weights[1],
			    old, method->weights[0]);
	else
		text_format(out, "(%" PRIu64 " * 100 / %" PRIu64 ") - (%" PRIu64 " * 100 / %" PRIu64 ")", new,
			    wholes[profile].period, old, wholes[0].period);
}

void text_figure(struct text *out, const struct diff_printer *printer, const struct figure_column *column,
		 const struct sum *sums)
{
	const struct sum *own = &sums[column->profile];
	switch (column->figure) {
	case FIGURE_BASELINE:
		if (own->samples)
			text_format(out, "%.2f%s",
				    printer->matched_period
					    ? percent_of(sums->period, printer->matched_period)
					    : change_share(&printer->style->method, printer->table, sums, 0),
				    printer->style->separator ? "" : "%");
		break;
	case FIGURE_PERIOD:
		if (own->samples || !column->profile || printer->style->method.kind == CHANGE_TIME)
			text_decimal(out, own->period, 0, ' ');
		break;
	case FIGURE_TIME:
		text_format(out, "%.2f", (double)own->period / NS_PER_MS);
		break;
	case FIGURE_CHANGE:
		text_change(out, printer, sums, column->profile);
		break;
	case FIGURE_GROWTH:
		text_growth(out, sums, column->profile);
		break;
	case FIGURE_FORMULA:
		text_formula(out, printer, sums, column->profile);
	}
}

bool is_shown_key(const struct diff_printer *printer, size_t index)
{
	return !columns_have(&printer->style->hidden, printer->comparison->keys.items[index]);
}

const char *bare_cell(struct diff_printer *printer, const struct compared_row *row, size_t index, char *mode)
{
	const char *cell = compared_cell(printer->comparison, row, index), *end = strchr(cell, '\n');
	bool has_mode = printer->comparison->keys.items[index] == &symbol_key && end - cell > 4 && cell[0] == '[' &&
			cell[2] == ']';
	*mode = has_mode ? cell[1] : '\0';
	cell += has_mode ? strlen("[.] ") : strspn(cell, " ");
	while (end > cell && end[-1] == ' ')
		end--;
	printer->cell.count = 0;
	text_bytes(&printer->cell, cell, end - cell);
	return text_string(&printer->cell);
}

static void text_keys(struct text *out, const struct diff_printer *printer, const struct compared_row *row,
		      const char *gap)
{
	const char *separator = printer->style->separator;
	for (size_t i = 0; i < printer->comparison->keys.count; i++) {
		if (!is_shown_key(printer, i))
			continue;
		text_put(out, gap);
		gap = separator ? separator : "  ";
		const char *cell = compared_cell(printer->comparison, row, i);
		size_t length = strcspn(cell, "\n"), start = out->count;
		text_bytes(out, cell, length);
		cell_seal(out, start, separator);
		if (i + 1 < printer->comparison->keys.count || !printer->comparison->keys.items[i]->is_ragged)
			text_repeat(out, ' ', (ptrdiff_t)(printer->key_widths[i] - length));
	}
}

/// The mark goes in the gap after its figure, so that every column stays where perf has it.
static void text_row(struct text *out, struct diff_printer *printer, const struct compared_row *row)
{
	const struct diff_style *style = printer->style;
	const char *gap = style->separator ? "" : "  ";
	FOR_EACH(column, &printer->figures) {
		bool real = column->figure == FIGURE_CHANGE &&
			    change_is_real(&style->method, printer->table, row->sums, column->profile);
		printer->cell.count = 0;
		text_figure(&printer->cell, printer, column, row->sums);
		if (real && style->marks && style->separator)
			text_char(&printer->cell, MARK);
		text_put(out, gap);
		if (real && style->colour) {
			double value = change_value(&style->method, printer->table, row->sums, column->profile);
			text_put(out, value > (style->method.kind == CHANGE_RATIO) ? "\033[31m" : "\033[32m");
		}
		text_name(out, text_string(&printer->cell), style->separator ? -column->width : column->width);
		text_put(out, real && style->colour ? "\033[m" : "");
		gap = style->separator ? style->separator : real && style->marks ? "* " : "  ";
	}
	text_keys(out, printer, row, gap);
	text_char(out, '\n');
}

void text_diff_totals(struct text *out, const struct diff_printer *printer)
{
	static const struct change_method in_time = { CHANGE_TIME };
	const struct compared_table *table = printer->table;
	for (size_t i = 0; i < printer->comparison->profile_count; i++) {
		text_put(out, !i ? "Total: " : i == 1 ? " -> " : ", ");
		if (table->is_time)
			text_format(out, "%.2f ms", (double)table->shown[i].period / NS_PER_MS);
		else if (table->is_bytes)
			text_size(out, table->shown[i].period, 0);
		else
			text_decimal(out, table->shown[i].period, 0, ' ');
		if (!i || !table->shown[0].period)
			continue;
		text_put(out, " (");
		text_growth(out, table->shown, i);
		text_put(out, change_is_real(&in_time, table, table->shown, i) ? "*)" : ")");
	}
}

static void text_headings(struct text *out, const struct diff_printer *printer)
{
	const struct diff_style *style = printer->style;
	const struct columns *keys = &printer->comparison->keys;
	const char *gap = style->separator ? style->separator : "  ";
	size_t start = out->count;
	text_put(out, "# Event '");
	text_name(out, printer->table->event, 0);
	text_put(out, "'\n");
	if (style->marks) {
		text_put(out, "# ");
		text_diff_totals(out, printer);
		text_format(out, "\n# %c marks " MARK_MEANING "\n", MARK);
	}
	text_put(out, style->list_files ? "#\n# Data files:\n" : "");
	for (size_t i = 0; style->list_files && i < printer->comparison->profile_count; i++) {
		text_format(out, "#  [%zu] ", i);
		text_name(out, style->paths[i], 0);
		text_put(out, i ? " \n" : " (Baseline)\n");
	}
	text_put(out, "#\n");
	cells_defuse(out, start, style->separator);
	FOR_EACH(column, &printer->figures)
		text_format(out, "%s%*s", column == printer->figures.items ? "# " : gap, column->width, column->title);
	for (size_t i = 0; i < keys->count; i++)
		if (is_shown_key(printer, i)) {
			text_put(out, gap);
			text_name(out, keys->items[i]->title, -(int)printer->key_widths[i]);
		}
	text_char(out, '\n');
	if (style->separator)
		return;
	FOR_EACH(column, &printer->figures) {
		text_put(out, column == printer->figures.items ? "# " : gap);
		text_repeat(out, '.', column->width);
	}
	for (size_t i = 0; i < keys->count; i++) {
		text_put(out, is_shown_key(printer, i) ? gap : "");
		text_repeat(out, '.', is_shown_key(printer, i) ? (ptrdiff_t)printer->key_widths[i] : 0);
	}
	text_put(out, "\n#\n");
}

bool is_shown_row(const struct diff_printer *printer, const struct compared_row *row)
{
	const struct diff_style *style = printer->style;
	bool large = false;
	for (size_t i = 0; i < printer->comparison->profile_count; i++)
		large |= change_share(&style->method, printer->table, row->sums, i) >= style->least_percent;
	return large &&
	       (!style->baseline_only || (row->sums[0].samples && compared_row_has_match(printer->comparison, row)));
}

static struct stint_error *write_table(struct diff_printer *printer, struct text *out, int fd)
{
	const struct comparison *comparison = printer->comparison;
	text_put(out, printer->table == comparison->tables.items ? "" : "\n");
	for (size_t i = 0; i < comparison->keys.count; i++) {
		printer->key_widths[i] = strlen(comparison->keys.items[i]->title);
		FOR_EACH(row, printer->table)
			if (is_shown_row(printer, row))
				printer->key_widths[i] =
					MAX(printer->key_widths[i], strcspn(compared_cell(comparison, row, i), "\n"));
	}
	if (!printer->style->quiet)
		text_headings(out, printer);
	FOR_EACH(ranked, &printer->ranking) {
		if (is_shown_row(printer, ranked->row))
			text_row(out, printer, ranked->row);
		if (out->count >= DIFF_FLUSH_SIZE)
			TRY(text_flush(out, fd));
	}
	return NULL;
}

/// As in perf, -b makes the Baseline column add up to 100%, while changes stay those of the whole runs. Rows with
/// children overlap, and have no such sum.
static uint64_t sum_matched(const struct comparison *comparison, const struct diff_style *style,
			    const struct compared_table *table)
{
	if (!style->baseline_only || comparison->children)
		return 0;
	uint64_t period = (style->method.relative ? table->shown : table->totals)->period;
	FOR_EACH(row, table)
		period -= compared_row_has_match(comparison, row) ? 0 : row->sums->period;
	return period;
}

struct stint_error *write_diff(const struct comparison *comparison, const struct diff_style *style, int fd)
{
	static const struct diff_form text_form = { .write_table = write_table };
	const struct diff_form *form = style->json	 ? &diff_json_form
				       : style->markdown ? &diff_markdown_form
							 : &text_form;
	SCOPED(text) out = { 0 };
	if (form->begin)
		form->begin(&out, comparison, style);
	FOR_EACH(table, &comparison->tables) {
		SCOPED(diff_printer) printer = { comparison, style, table, sum_matched(comparison, style, table) };
		TRY(choose_figures(&printer));
		TRY(changes_rank(comparison, table, &style->method, style->order, &printer.ranking));
		TRY(form->write_table(&printer, &out, fd));
		TRY_ALLOC(!printer.cell.failed);
	}
	text_put(&out, form->end ?: "");
	return text_flush(&out, fd);
}
