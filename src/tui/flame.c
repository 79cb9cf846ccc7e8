// The view of a flame graph.
#include "base/numbers.h"
#include "tui/view.h"

#include <inttypes.h>

static const struct frame *frame_at_cursor(const struct browser *browser)
{
	return browser->flame.boxes.items[browser->flame.cursor].frame;
}

static struct stint_error *refresh(struct browser *browser)
{
	struct flame_view *flame = &browser->flame;
	TRY(flame_lay_out(flame, &browser->scope, text_string(&browser->search), screen_width(browser->screen)));
	flame->cursor = flame->focus.count;
	FOR_EACH(box, &flame->boxes)
		if (box->id == flame->cursor_id)
			flame->cursor = box - flame->boxes.items;
	return NULL;
}

static enum style style_of_box(struct browser *browser, const struct flame_box *box, const char *name)
{
	const struct flame_view *flame = &browser->flame;
	const struct frame *frame = box->frame;
	if (box == &flame->boxes.items[flame->cursor])
		return STYLE_BOX_CURSOR;
	if (frame && search_finds_frame(text_string(&browser->search), frame))
		return STYLE_BOX_MATCH;
	if (!frame || (size_t)box->depth < flame->focus.count)
		return STYLE_BOX_ABOVE;
	if (frame->key.binary && binary_identity(frame->key.binary)->kind == BINARY_MARK)
		return STYLE_BOX_MARK;
	enum style kind = frame->key.mode == PERF_RECORD_MISC_KERNEL ? STYLE_BOX_KERNEL
			  : frame->key.inlined			     ? STYLE_BOX_INLINED
								     : STYLE_BOX_USER;
	return kind + hash_bytes(name, strlen(name)) % BOX_SHADES;
}

static const char *name_of(const struct flame_box *box, struct text *buffer)
{
	buffer->count = 0;
	if (!box->frame)
		return "all";
	const char *file = box->frame->key.binary ? binary_short_name(box->frame->key.binary) : UNKNOWN_NAME;
	if (box->frame->symbol)
		text_frame_name(buffer, box->frame, TREE_BY_FUNCTION);
	else
		text_format(buffer, *file == '[' ? "%s" : "[%s]", file);
	return text_string(buffer);
}

static void draw_details(struct browser *browser, int y)
{
	const struct flame_view *flame = &browser->flame;
	const struct flame_box *box = &flame->boxes.items[flame->cursor];
	const struct row_table *table = scope_table(&browser->scope);
	uint64_t whole = table ? table_period(&browser->scope.rows, table) : 0;
	struct pen pen = pen_at(browser->screen, y);
	SCOPED(text) name = { 0 };
	if (browser->search.count)
		pen_format(&pen, STYLE_BOX_MATCH, " '%s' is in %.2f%% ", text_string(&browser->search),
			   percent_of(flame->found_period, whole));
	double percent = percent_of(box->sum.period, whole);
	pen_format(&pen, style_of_share(percent), " %6.2f%%", percent);
	pen_format(&pen, STYLE_FAINT, "  %" PRIu64 " sample%s  ", box->sum.samples, plural(box->sum.samples));
	pen_write(&pen, STYLE_BOLD, name_of(box, &name));
	if (box->frame && box->frame->symbol)
		pen_format(&pen, STYLE_FAINT, "  %s", binary_short_name(box->frame->key.binary));
	if (!box->frame)
		pen_write(&pen, STYLE_FAINT, flame->inverted ? "  (callers are below their callees)" : "");
}

static struct stint_error *draw(struct browser *browser, struct area area)
{
	struct flame_view *flame = &browser->flame;
	if (flame->width != screen_width(browser->screen))
		TRY(refresh(browser));
	draw_details(browser, area.top++);
	area.height--;
	// Half a screen below the cursor is kept in view, if the graph goes so deep.
	int depth = flame->boxes.items[flame->cursor].depth;
	int lowest = MIN(depth + area.height / 2, VECTOR_LAST(&flame->boxes)->depth);
	flame->top_depth = MIN(MAX(flame->top_depth, lowest + 1 - area.height), MAX(depth - 1, 0));
	SCOPED(text) buffer = { 0 };
	FOR_EACH(box, &flame->boxes) {
		if (box->depth < flame->top_depth || box->depth >= flame->top_depth + area.height)
			continue;
		const char *name = name_of(box, &buffer);
		enum style style = style_of_box(browser, box, name);
		struct pen pen = { browser->screen, area.top + box->depth - flame->top_depth, box->x, box->x,
				   box->x + box->width };
		pen_glyph(&pen, style, L'▏', 1);
		// Two letters name nothing.
		pen_field(&pen, style, box->width > 3 ? name : "", box->width - 1);
	}
	if (flame->boxes.count == 1 && flame->boxes.items->sum.samples && area.height > 2) {
		struct pen pen = pen_at(browser->screen, area.top + 2);
		pen_write(&pen, STYLE_FAINT, " A flame graph needs call chains, which are recorded with -g.");
	}
	return NULL;
}

/// Gives the box that the cursor moves to, or NO_INDEX for another key.
static uint32_t neighbour(const struct flame_view *flame, int key)
{
	const struct flame_box *boxes = flame->boxes.items;
	uint32_t at = flame->cursor;
	switch (key) {
	case PRESS_UP:
		return boxes[at].parent;
	case PRESS_DOWN:
		for (uint32_t below = at + 1; below < flame->boxes.count; below++)
			if (boxes[below].parent == at)
				return below;
		return at;
	case PRESS_LEFT:
		return at && boxes[at - 1].depth == boxes[at].depth ? at - 1 : at;
	case PRESS_RIGHT:
		return at + 1 < flame->boxes.count && boxes[at + 1].depth == boxes[at].depth ? at + 1 : at;
	case PRESS_HOME:
		return 0;
	default:
		return NO_INDEX;
	}
}

static void find_next(struct browser *browser)
{
	struct flame_view *flame = &browser->flame;
	for (size_t step = 1; step <= flame->boxes.count; step++) {
		size_t at = (flame->cursor + step) % flame->boxes.count;
		if (at && search_finds_frame(text_string(&browser->search), flame->boxes.items[at].frame)) {
			flame->cursor = at;
			return;
		}
	}
	browser_remark(browser,
		       browser->search.count ? "No box that is wide enough to see matches." : "Search with / first.");
}

static struct stint_error *focus_on_cursor(struct flame_view *flame)
{
	const struct flame_box *box = &flame->boxes.items[flame->cursor];
	flame->focus.count = 0;
	TRY_ALLOC(VECTOR_RESERVE(&flame->focus, (size_t)box->depth));
	flame->focus.count = box->depth;
	for (; box->frame; box = &flame->boxes.items[box->parent])
		flame->focus.items[box->depth - 1] = box_name(box->frame);
	return NULL;
}

static struct stint_error *press(struct browser *browser, int *key)
{
	enum {
		PAGE = 10
	};
	struct flame_view *flame = &browser->flame;
	if (neighbour(flame, *key) != NO_INDEX) {
		flame->cursor = neighbour(flame, *key);
	} else if (*key == PRESS_PAGE_UP || *key == PRESS_PAGE_DOWN) {
		for (int i = 0; i < PAGE; i++)
			flame->cursor = neighbour(flame, *key == PRESS_PAGE_UP ? PRESS_UP : PRESS_DOWN);
	} else if (*key == 'n') {
		find_next(browser);
	} else if (*key == 'q') {
		browser->view = &table_view;
	} else if (*key == PRESS_ENTER) {
		TRY(focus_on_cursor(flame));
		browser->flame_is_stale = true;
	} else if (*key == 'r' || ((*key == PRESS_ESCAPE || *key == PRESS_BACKSPACE) && flame->focus.count)) {
		flame->inverted ^= *key == 'r';
		flame->focus.count = flame->top_depth = 0;
		browser->flame_is_stale = true;
	} else {
		return NULL;
	}
	flame->cursor_id = flame->boxes.items[flame->cursor].id;
	*key = PRESS_NONE;
	return NULL;
}

const struct view_kind flame_view = {
	refresh,
	draw,
	press,
	frame_at_cursor,
	"? help Enter zoom Esc back / search r invert a annotate t thread g table",
	"Arrows       Move to a caller, a callee or a neighbour; also PgUp PgDn Home\n"
	"Enter        Widen the box to the whole screen\n"
	"Esc          Zoom out\n"
	"r            Invert: start from where the samples fell\n"
	"/ n          Mark functions with this in their names; go to the next\n"
	"a            Annotate the function\n"
	"t            Pick a thread\n"
	"d k          Only stacks that pass through the function's file, or the kernel\n"
	"Tab          Next event; Shift-Tab for the one before\n"
	"F            Shares of all samples, or of those zoomed to\n"
	"g            Table\n",
};
