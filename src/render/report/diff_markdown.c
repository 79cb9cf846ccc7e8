// `diff --markdown`: the table in GitHub's dialect, and short enough for a comment.
#include "render/report/diff_printer.h"

enum {
	MOST_UNMARKED_ROWS = 20
};

/// A code span, in which nothing is markup, a link or a mention. Only a cell's bar needs an escape there.
static void text_code(struct text *out, const char *text, bool in_cell)
{
	SCOPED(text) clean = { 0 };
	text_utf8_name(&clean, text);
	const char *name = text_string(&clean);
	out->failed |= clean.failed;
	if (!*name)
		return;
	size_t fence = 1;
	for (const char *at = name; *at; at++)
		fence = MAX(fence, strspn(at, "`") + 1);
	// A renderer takes one space off each end, if both have one.
	const char *padding = fence > 1 || *name == ' ' ? " " : "";
	text_repeat(out, '`', (ptrdiff_t)fence);
	text_put(out, padding);
	for (const char *at = name; *at; at++) {
		// Renderers disagree on whether a backslash can escape the bar's own.
		if (in_cell && *at == '\\' && at[1] == '|')
			text_put(out, "\\x5c");
		else if (in_cell && *at == '|')
			text_put(out, "\\|");
		else
			text_char(out, *at);
	}
	text_put(out, padding);
	text_repeat(out, '`', (ptrdiff_t)fence);
}

static void begin(struct text *out, const struct comparison *comparison, const struct diff_style *style)
{
	for (size_t i = 0; i < comparison->profile_count; i++) {
		text_put(out, !i ? "Baseline " : i == 1 ? " against " : ", ");
		text_code(out, style->paths[i], false);
	}
	text_put(out, style->marks ? ". Bold, or `*` in a total, marks " MARK_MEANING "\n" : ".\n");
	if (!style->verdict)
		return;
	text_format(out, "\n**Gate: %s.** ", style->verdict);
	text_code(out, style->reason, false);
	text_char(out, '\n');
}

static bool is_marked(const struct diff_printer *printer, const struct compared_row *row, size_t profile)
{
	return printer->style->marks && profile &&
	       change_is_real(&printer->style->method, printer->table, row->sums, profile);
}

static void text_titles(struct text *out, const struct diff_printer *printer)
{
	const struct columns *keys = &printer->comparison->keys;
	FOR_EACH(column, &printer->figures)
		text_format(out, "| %s ", column->title);
	for (size_t i = 0; i < keys->count; i++) {
		if (!is_shown_key(printer, i))
			continue;
		// A tracepoint's field has its title from the recording.
		text_put(out, "| ");
		text_code(out, keys->items[i]->title, true);
		text_char(out, ' ');
	}
	text_put(out, "|\n");
	for (size_t i = 0; i < printer->figures.count; i++)
		text_put(out, "| ---: ");
	for (size_t i = 0; i < keys->count; i++)
		text_put(out, is_shown_key(printer, i) ? "| --- " : "");
	text_put(out, "|\n");
}

static void text_row(struct text *out, struct diff_printer *printer, const struct compared_row *row)
{
	FOR_EACH(column, &printer->figures) {
		printer->cell.count = 0;
		text_figure(&printer->cell, printer, column, row->sums);
		const char *figure = text_string(&printer->cell);
		figure += strspn(figure, " ");
		bool is_bold = *figure && column->figure == FIGURE_CHANGE && is_marked(printer, row, column->profile);
		text_format(out, is_bold ? "| **%s** " : "| %s ", figure);
	}
	for (size_t i = 0; i < printer->comparison->keys.count; i++) {
		char mode;
		if (!is_shown_key(printer, i))
			continue;
		text_put(out, "| ");
		text_code(out, bare_cell(printer, row, i, &mode), true);
		text_put(out, mode == 'k' ? " (kernel) " : " ");
	}
	text_put(out, "|\n");
}

static struct stint_error *write_table(struct diff_printer *printer, struct text *out, int fd)
{
	text_char(out, '\n');
	text_code(out, printer->table->event, false);
	printer->cell.count = 0;
	if (printer->style->marks)
		text_diff_totals(&printer->cell, printer);
	text_char(out, ' ');
	for (const char *at = text_string(&printer->cell); *at; at++)
		text_format(out, *at == MARK ? "\\%c" : "%c", *at);
	text_put(out, "\n\n");
	text_titles(out, printer);
	size_t shown = 0, left_out = 0;
	FOR_EACH(ranked, &printer->ranking) {
		if (!is_shown_row(printer, ranked->row))
			continue;
		bool is_wanted = shown++ < MOST_UNMARKED_ROWS;
		for (size_t i = 1; i < printer->comparison->profile_count; i++)
			is_wanted |= is_marked(printer, ranked->row, i);
		if (is_wanted)
			text_row(out, printer, ranked->row);
		left_out += !is_wanted;
	}
	if (left_out)
		text_format(out, "\nAnd %zu more row%s.\n", left_out, plural(left_out));
	return text_flush(out, fd);
}

const struct diff_form diff_markdown_form = { begin, write_table };
