// The view of a report's rows.
#include "base/numbers.h"
#include "tui/view.h"

enum {
	PERCENT_WIDTH = 9,
	COUNT_WIDTH = 12,
	INDENT = 3,
	/// Columns fit this many rows, and those in view. Measuring a row means demangling its name.
	MEASURED_ROWS = 200,
	LEAST_KEY_WIDTH = 12,
};

const struct outline_line *table_line(const struct browser *browser)
{
	const struct table_view *table = &browser->table;
	bool has_line = browser->view == &table_view && table->scroller.cursor < table->outline.lines.count;
	return has_line ? &table->outline.lines.items[table->scroller.cursor] : NULL;
}

static const struct frame *frame_at_cursor(const struct browser *browser)
{
	const struct outline_line *line = table_line(browser);
	if (!line || line->frame)
		return line ? line->frame : NULL;
	const struct columns *keys =
		browser->style.hierarchy ? &browser->table.outline.keys : &browser->scope.request.order;
	for (size_t i = 0; i < (browser->style.hierarchy ? line->depth + 1 : keys->count); i++)
		if (keys->items[i]->of_frame)
			return line->row->subject.frame;
	return NULL;
}

static void find_cursor(struct table_view *table)
{
	FOR_EACH(line, &table->outline.lines) {
		if (line->id == table->cursor_id) {
			table->scroller.cursor = line - table->outline.lines.items;
			return;
		}
	}
	table->scroller.cursor = 0;
}

static struct stint_error *refresh(struct browser *browser)
{
	struct table_view *table = &browser->table;
	table->outline.search = text_string(&browser->search);
	TRY(outline_pick_rows(&table->outline));
	find_cursor(table);
	memset(table->widths, 0, sizeof(table->widths));
	return NULL;
}

/// A column only grows while the rows are the same, so that it does not jump about as they scroll.
static void fit_columns(struct browser *browser, size_t first, size_t end)
{
	struct table_view *table = &browser->table;
	const struct columns *keys = &table->outline.keys;
	SCOPED(text) cell = { 0 };
	for (size_t i = 0; i < keys->count; i++) {
		const struct column *key = keys->items[i];
		int *width = &table->widths[i];
		for (size_t line = first; line < MIN(end, table->outline.lines.count); line++) {
			cell.count = 0;
			text_key_cell(&cell, key, table->outline.lines.items[line].row, browser->style.cells);
			*width = MAX(*width, columns_of(text_string(&cell)));
		}
		*width = MAX(*width, (int)strlen(key->title));
	}
}

/// Only the last key may run off the screen, unless whole paths were asked for.
static int key_width(const struct browser *browser, const struct column *key)
{
	int most = MAX(screen_width(browser->screen) / (key->is_ragged ? 2 : 5), LEAST_KEY_WIDTH);
	for (size_t i = 0; i < browser->style.columns.count; i++)
		if (browser->style.columns.items[i] == key && browser->style.widths.items[i])
			return browser->style.widths.items[i];
	size_t position = 0;
	while (browser->table.outline.keys.items[position] != key)
		position++;
	int width = browser->table.widths[position];
	return browser->style.cells.full_paths ? width : MIN(width, MAX(most, (int)strlen(key->title)));
}

/// Nested rows have a level for each key, so they show them all.
static struct columns shown_columns(const struct browser *browser, const struct row_table *table)
{
	return browser->style.hierarchy
		       ? browser->style.columns
		       : columns_of_table(&browser->style.columns, browser->scope.recording, table, false);
}

static void draw_headings(const struct browser *browser, const struct row_table *table, int y)
{
	const struct columns shown = shown_columns(browser, table), *columns = &shown;
	struct pen pen = pen_at(browser->screen, y);
	pen.x = 1 - browser->table.scroller.shift;
	for (size_t i = 0, keys = 0; i < columns->count; i++) {
		const struct column *column = columns->items[i];
		bool is_self = column == &overhead_measure && columns_have(columns, &children_measure);
		const char *title = is_self ? "Self" : column->title;
		if (is_measure(column)) {
			pen_format(&pen, STYLE_BOLD, "%*s",
				   (int)table->event_count * (column->is_count ? COUNT_WIDTH : PERCENT_WIDTH), title);
		} else if (browser->style.hierarchy) {
			pen_format(&pen, STYLE_BOLD, "%s%s", keys++ ? " / " : "  ", title + strspn(title, " "));
		} else {
			pen.x += 2;
			pen_field(&pen, STYLE_BOLD, title, key_width(browser, column));
		}
	}
}

static void draw_share(struct pen *pen, double percent, int width)
{
	SCOPED(text) text = { 0 };
	text_percent(&text, percent, MAX(width - 1, 0), false);
	pen_write(pen, percent > 0 ? style_of_share(percent) : STYLE_FAINT, text_string(&text));
}

static void draw_measure(struct pen *pen, const struct rows *rows, const struct column *measure, const struct row *row)
{
	const struct row_table *table = &rows->tables.items[row->table];
	for (size_t i = 0; i < table->event_count; i++) {
		uint64_t value = measure->measure(&row->measures[i]);
		if (measure->is_duration)
			pen_format(pen, STYLE_PLAIN, " %*.3f", COUNT_WIDTH - 1, (double)value / NS_PER_MS);
		else if (measure->is_count)
			pen_format(pen, STYLE_PLAIN, " %*llu", COUNT_WIDTH - 1, (unsigned long long)value);
		else
			draw_share(pen, percent_of(value, measure_whole(rows, measure, table->first_event + i)),
				   PERCENT_WIDTH);
	}
}

static enum style style_of_frame(const struct frame *frame)
{
	return frame->key.mode == PERF_RECORD_MISC_KERNEL ? STYLE_KERNEL : frame->symbol ? STYLE_PLAIN : STYLE_FAINT;
}

static void draw_marker(struct pen *pen, const struct outline_line *line)
{
	pen_write(pen, STYLE_ACCENT, line->fold == FOLD_NONE ? " " : line->fold == FOLD_SHUT ? "+" : "-");
}

static void draw_row(struct pen *pen, const struct browser *browser, const struct outline_line *line)
{
	const struct columns shown = shown_columns(browser, scope_table(&browser->scope)), *columns = &shown;
	bool nested = browser->style.hierarchy;
	pen_glyph(pen, STYLE_PLAIN, ' ', (int)line->depth * INDENT);
	draw_marker(pen, line);
	SCOPED(text) cell = { 0 };
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = columns->items[i];
		if (is_measure(column)) {
			draw_measure(pen, &browser->scope.rows, column, line->row);
			continue;
		}
		if (nested && column != browser->table.outline.keys.items[line->depth])
			continue;
		cell.count = 0;
		text_key_cell(&cell, column, line->row, browser->style.cells);
		enum style style = column == &symbol_key ? style_of_frame(line->row->subject.frame) : STYLE_PLAIN;
		pen_write(pen, STYLE_PLAIN, "  ");
		if (nested || i + 1 == columns->count)
			pen_write(pen, style, text_string(&cell));
		else
			pen_field(pen, style, text_string(&cell), key_width(browser, column));
	}
}

static void draw_branch(struct pen *pen, const struct browser *browser, const struct outline_line *line)
{
	enum graph_value value = browser->style.graph.value;
	int width = value == GRAPH_PERCENT ? PERCENT_WIDTH - 1 : COUNT_WIDTH;
	pen_glyph(pen, STYLE_PLAIN, ' ', (int)line->depth * INDENT);
	draw_marker(pen, line);
	if (!line->sum.samples)
		pen_glyph(pen, STYLE_PLAIN, ' ', width);
	else if (value == GRAPH_PERCENT)
		draw_share(pen, percent_of(line->sum.period, line->whole), width);
	else
		pen_format(pen, STYLE_PLAIN, " %*llu", width - 1,
			   (unsigned long long)(value == GRAPH_PERIOD ? line->sum.period : line->sum.samples));
	SCOPED(text) name = { 0 };
	text_char(&name, ' ');
	text_frame_name(&name, line->frame, browser->scope.request.tree_key);
	pen_write(pen, style_of_frame(line->frame), text_string(&name));
	if (browser->style.cells.full_paths && line->frame->key.binary)
		pen_format(pen, STYLE_FAINT, "  %s", binary_short_name(line->frame->key.binary));
}

static struct stint_error *draw(struct browser *browser, struct area area)
{
	struct table_view *table = &browser->table;
	const struct row_table *shown = scope_table(&browser->scope);
	int top = area.top + !table->hides_headings;
	size_t end = scroller_settle(&table->scroller, table->outline.lines.count, area.top + area.height - top);
	fit_columns(browser, 0, MEASURED_ROWS);
	fit_columns(browser, table->scroller.top, end);
	if (shown && !table->hides_headings)
		draw_headings(browser, shown, area.top);
	for (size_t i = table->scroller.top; i < end; i++) {
		const struct outline_line *line = &table->outline.lines.items[i];
		struct pen pen = scroller_pen(&table->scroller, browser->screen, top, i);
		(line->frame ? draw_branch : draw_row)(&pen, browser, line);
		pen_fill(&pen, STYLE_PLAIN);
	}
	if (shown && !table->outline.lines.count) {
		struct pen pen = pen_at(browser->screen, top);
		pen_write(&pen, STYLE_FAINT, "  No row is left to show.");
	}
	return NULL;
}

static struct stint_error *fold(struct browser *browser, int key)
{
	struct table_view *table = &browser->table;
	const struct outline_line *line = table_line(browser);
	if (!browser->scope.request.chains && !browser->style.hierarchy)
		browser_remark(browser, "There are no call chains to expand. They are recorded with -g.");
	if (!line)
		return NULL;
	if (key == 'E' || key == 'C') {
		while (line->frame || (key == 'C' && line->depth))
			line--;
		table->cursor_id = line->id;
		TRY(outline_fold_all(&table->outline, key == 'E'));
		find_cursor(table);
		return NULL;
	}
	if (line->fold == FOLD_NONE)
		return NULL;
	enum fold opened = key == 'e' ? FOLD_ALL_OPEN : FOLD_OPEN;
	return outline_fold(&table->outline, line, key != '-' && line->fold < opened ? opened : FOLD_SHUT);
}

static struct stint_error *press_for_layout(struct browser *browser, int *key)
{
	struct table_view *table = &browser->table;
	struct rows_request *request = &browser->scope.request;
	int pressed = *key;
	*key = PRESS_NONE;
	if (pressed >= '0' && pressed <= '9') {
		const struct row_table *shown = scope_table(&browser->scope);
		if (shown && (uint32_t)(pressed - '0') < shown->event_count)
			table->outline.sorting_member = pressed - '0';
		else
			browser_remark(browser, "The table has no event %c.", pressed);
		browser->table_is_stale = true;
	} else if (pressed == 'r') {
		request->chain_order = request->chain_order == CALLER_FIRST ? CALLEE_FIRST : CALLER_FIRST;
		browser_remark(browser, "Call chains now lead %s.",
			       request->chain_order == CALLER_FIRST ? "down to callees" : "up to callers");
		return browser_rescope(browser);
	} else if (pressed == 'H') {
		table->hides_headings = !table->hides_headings;
	} else if (pressed == 'V') {
		browser->style.cells.full_paths = !browser->style.cells.full_paths;
		browser->table_is_stale = true;
	} else if (pressed == 'L') {
		browser_prompt(browser, PROMPT_LIMIT);
	} else {
		*key = pressed;
	}
	return NULL;
}

static struct stint_error *press(struct browser *browser, int *key)
{
	struct table_view *table = &browser->table;
	if (*key > 0 && *key < 0x80 && strchr("+=-eEC", *key))
		TRY(fold(browser, *key));
	else if (!scroller_press(&table->scroller, *key, table->outline.lines.count))
		return press_for_layout(browser, key);
	*key = PRESS_NONE;
	// In a live profile, a cursor that was left at the top stays there.
	const struct outline_line *line = table_line(browser);
	table->cursor_id = line && table->scroller.cursor ? line->id : 0;
	return NULL;
}

const struct view_kind table_view = {
	refresh,
	draw,
	press,
	frame_at_cursor,
	"? help + expand a annotate g flame / search t thread d file Esc back q quit",
	"Arrows       Move, and scroll sideways; also PgUp PgDn Space Home End\n"
	"Enter m      Menu\n"
	"+ e          Expand or collapse a call chain: one level, or all of it\n"
	"E C          Expand or collapse every call chain\n"
	"r            Turn call chains around: to callers, or to callees\n"
	"a            Annotate the function\n"
	"g            Flame graph\n"
	"/            Show only functions with this in their names\n"
	"t T          Zoom into the row's thread, or pick one\n"
	"d k          Zoom into the row's file, or the kernel\n"
	"Esc          Zoom out\n"
	"Tab          Next event; Shift-Tab for the one before\n"
	"0-9          Sort by that event of a group\n"
	"F            Shares of all samples, or of those zoomed to\n"
	"L            Hide rows under a percentage\n"
	"H V          Headings; whole paths, and files in call chains\n",
};
