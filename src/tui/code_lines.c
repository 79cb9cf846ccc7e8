// Draws the view of annotated code.
#include "tui/view.h"

#include <inttypes.h>

enum {
	SHARE_WIDTH = 8,
	PERIOD_WIDTH = 13,
	LONGEST_ENCODING = 15
};

struct painter {
	const struct code_view *code;
	const struct annotation *annotation;
	/// The jump at the cursor, whose arrow stands out: its lines, and its lane or -1.
	size_t from, to;
	int lane;
	int measure_width, address_width, encoding_size;
	uint64_t first_address;
};

static bool is_corner(char cell)
{
	return cell && cell != '|';
}

/// A jump's lane is the one that has a corner at both its ends and runs unbroken between them.
static int lane_of_jump(const struct arrows *arrows, size_t from, size_t to)
{
	for (size_t lane = 0; lane < arrows->lane_count; lane++) {
		size_t line = MIN(from, to), last = MAX(from, to);
		while (line < last && arrows->cells[line][lane] && arrows->cells[line][lane] != '\'')
			line++;
		if (line == last && is_corner(arrows->cells[from][lane]) && is_corner(arrows->cells[to][lane]))
			return (int)lane;
	}
	return -1;
}

static struct painter painter_for(const struct code_view *code, size_t cursor)
{
	const struct annotation *annotation = &code->annotation;
	const struct annotated_line *first = annotation->lines.items, *line = &first[cursor];
	struct painter painter = { code,     annotation,
				   SIZE_MAX, SIZE_MAX,
				   -1,	     code->style.measure == LISTING_PERIOD ? PERIOD_WIDTH : SHARE_WIDTH };
	if (line->kind == ANNOTATED_INSTRUCTION && line->jump != NO_INDEX) {
		painter.from = cursor;
		painter.to = line->jump;
		painter.lane = lane_of_jump(&code->arrows, cursor, line->jump);
	}
	if (code->shows_offsets && !annotation->no_code && !annotation->code.is_source)
		painter.first_address = first[first->kind == ANNOTATED_SOURCE].address;
	painter.address_width = (int)annotation_address_width(annotation, painter.first_address);
	for (size_t i = 0; code->style.encodings && i < annotation->lines.count; i++)
		painter.encoding_size = MAX(painter.encoding_size, (int)MIN(first[i].size, LONGEST_ENCODING));
	return painter;
}

static void draw_measures(struct pen *pen, const struct painter *painter, const struct annotated_line *line, bool blank)
{
	const struct listing_style *style = &painter->code->style;
	const struct sum *wholes = style->global ? painter->code->wholes.items : painter->annotation->totals;
	for (size_t i = 0; i < painter->annotation->event_count; i++) {
		struct sum sum = line->sums[i];
		double share = style->by_samples ? percent_of(sum.samples, wholes[i].samples)
						 : percent_of(sum.period, wholes[i].period);
		enum style look = line->kind == ANNOTATED_SOURCE ? STYLE_FAINT : style_of_share(share);
		if (blank || !sum.samples)
			pen_glyph(pen, STYLE_PLAIN, ' ', painter->measure_width);
		else if (style->measure == LISTING_PERCENT)
			pen_format(pen, look, "%*.2f", painter->measure_width, share);
		else
			pen_format(pen, look, " %*" PRIu64, painter->measure_width - 1,
				   style->measure == LISTING_SAMPLES ? sum.samples : sum.period);
	}
}

static wchar_t glyph_of(char cell, bool is_crossed)
{
	switch (cell) {
	case ',':
		return is_crossed ? L'┬' : L'┌';
	case '\'':
		return is_crossed ? L'┴' : L'└';
	case '+':
		return is_crossed ? L'┼' : L'├';
	case '|':
		return L'│';
	default:
		return is_crossed ? L'─' : ' ';
	}
}

static void draw_arrows(struct pen *pen, const struct painter *painter, size_t index)
{
	const struct arrows *arrows = &painter->code->arrows;
	if (!arrows->lane_count || painter->code->hides_arrows)
		return;
	bool is_end = index == painter->from || index == painter->to, is_crossed = false;
	bool is_between = index >= MIN(painter->from, painter->to) && index <= MAX(painter->from, painter->to);
	for (int lane = (int)arrows->lane_count - 1; lane >= 0; lane--) {
		char cell = arrows->cells[index][lane];
		bool chosen = is_between && (lane == painter->lane || (is_end && lane < painter->lane && cell != '|'));
		pen_glyph(pen, chosen ? STYLE_HOT : STYLE_FAINT, glyph_of(cell, is_crossed), 1);
		is_crossed |= is_corner(cell);
	}
	wchar_t head = painter->annotation->lines.items[index].is_target ? L'▶' : glyph_of(0, is_crossed);
	pen_glyph(pen, is_end ? STYLE_HOT : STYLE_FAINT, head, 1);
	pen_write(pen, STYLE_PLAIN, " ");
}

static void draw_source(struct pen *pen, const struct painter *painter, const struct annotated_source *source)
{
	const char *text = source->text ? source->text + strspn(source->text, " ") : "";
	pen_write(pen, STYLE_BOLD, text);
	if (painter->code->hides_places && *text)
		return;
	const char *path = source->key.line->file;
	enum style style = *text ? STYLE_ACCENT : STYLE_FAINT;
	pen_format(pen, style, "%s%s:%" PRIu64, *text ? "  " : "",
		   painter->code->style.full_paths ? path : basename(path), source->key.line->number);
	if (source->key.inlined)
		pen_format(pen, style, " (%s)", source->key.inlined->raw_name);
}

static void draw_line(struct pen *pen, const struct painter *painter, size_t index)
{
	const struct annotated_line *line = &painter->annotation->lines.items[index];
	const struct annotated_source *source =
		line->kind == ANNOTATED_SOURCE ? &painter->annotation->sources.items[line->source] : NULL;
	draw_measures(pen, painter, line, source && !source->text);
	int end = pen->x + painter->address_width + 3 * painter->encoding_size + 4;
	if (line->kind == ANNOTATED_INSTRUCTION) {
		pen_format(pen, STYLE_FAINT,
			   painter->annotation->code.is_source ? "  %*" PRIu64 "  " : "  %*" PRIx64 "  ",
			   painter->address_width, line->address - painter->first_address);
		for (int i = 0; i < MIN((int)line->size, painter->encoding_size); i++)
			pen_format(pen, STYLE_FAINT, "%02x ", line->bytes[i]);
	}
	pen_glyph(pen, STYLE_PLAIN, ' ', end - pen->x);
	draw_arrows(pen, painter, index);
	if (source) {
		draw_source(pen, painter, source);
	} else {
		double share = annotation_percent(painter->annotation, line->sums);
		pen_write(pen, STYLE_PLAIN, painter->annotation->sources.count ? "  " : "");
		pen_write(pen, line->callee && !share ? STYLE_KERNEL : style_of_share(share), line->text);
	}
	pen_fill(pen, STYLE_PLAIN);
}

/// Gives the next free line.
static int draw_heading(struct browser *browser, int y)
{
	const struct code_view *code = &browser->code;
	const struct code_place *place = VECTOR_LAST(&code->places);
	const struct annotation *annotation = &code->annotation;
	struct sum total = annotation->totals[annotation->main_event];
	double percent = percent_of(total.period, code->wholes.items[annotation->main_event].period);
	struct pen pen = pen_at(browser->screen, y++);
	pen_format(&pen, style_of_share(percent), " %6.2f%%  ", percent);
	pen_write(&pen, STYLE_BOLD, binary_symbol_name(place->binary, place->symbol));
	pen_format(&pen, STYLE_FAINT, "  %s, %" PRIu64 " sample%s; ", binary_short_name(place->binary), total.samples,
		   plural(total.samples));
	if (code->style.measure == LISTING_PERCENT)
		pen_format(&pen, STYLE_FAINT, "shares of %s, by %s", code->style.global ? "all" : "the function",
			   code->style.by_samples ? "samples" : "period");
	else
		pen_write(&pen, STYLE_FAINT, code->style.measure == LISTING_SAMPLES ? "samples" : "periods");

	pen = pen_at(browser->screen, y);
	if (annotation->no_code) {
		const char *cure = stint_error_cure(annotation->no_code);
		pen_format(&pen, STYLE_WARNING, " No instructions: %s. ", stint_error_message(annotation->no_code));
		pen = pen_at(browser->screen, y += !!cure);
		pen_format(&pen, STYLE_WARNING, cure ? " %s " : "%s", cure ? cure : "");
	} else if (annotation->source_trouble) {
		pen_format(&pen, STYLE_WARNING, " %s ", annotation->source_trouble);
	}
	return y + (annotation->no_code || annotation->source_trouble);
}

struct stint_error *code_draw(struct browser *browser, struct area area)
{
	struct code_view *code = &browser->code;
	struct scroller *scroller = &VECTOR_LAST(&code->places)->scroller;
	int top = draw_heading(browser, area.top), height = area.top + area.height - top;
	bool in_view = scroller->cursor - scroller->top < scroller->page;
	if (code->has_leapt && !in_view)
		scroller_reveal(scroller, scroller->cursor, height);
	code->has_leapt = false;
	size_t end = scroller_settle(scroller, code->annotation.lines.count, height);
	const struct painter painter = painter_for(code, scroller->cursor);
	for (size_t i = scroller->top; i < end; i++) {
		struct pen pen = scroller_pen(scroller, browser->screen, top, i);
		draw_line(&pen, &painter, i);
	}
	return NULL;
}
