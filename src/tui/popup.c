#include "tui/popup.h"

enum {
	/// A border and a space, on each side.
	FRAME_WIDTH = 4,
	FRAME_HEIGHT = 2
};

struct stint_error *popup_add(struct popup *popup, struct popup_line line)
{
	TRY_ALLOC((line.text = arena_string(&popup->texts, line.text, strlen(line.text))) &&
		  VECTOR_PUSH(&popup->lines, line));
	return NULL;
}

struct stint_error *popup_add_lines(struct popup *popup, const char *lines)
{
	for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
		length = strcspn(lines, "\n");
		const char *text = arena_string(&popup->texts, lines, length);
		TRY_ALLOC(text && VECTOR_PUSH(&popup->lines, (struct popup_line){ text }));
	}
	return NULL;
}

static void draw_edge(struct pen pen, wchar_t first, const char *words, wchar_t last)
{
	pen_glyph(&pen, STYLE_ACCENT, first, 1);
	pen.right--;
	pen_glyph(&pen, STYLE_ACCENT, L'─', 1);
	if (*words)
		pen_format(&pen, STYLE_BOLD, " %s ", words);
	pen_glyph(&pen, STYLE_ACCENT, L'─', pen.right - pen.x);
	pen.x = pen.right++;
	pen_glyph(&pen, STYLE_ACCENT, last, 1);
}

void popup_draw(struct popup *popup, struct screen *screen)
{
	int width = columns_of(popup->title) + FRAME_WIDTH;
	FOR_EACH(line, &popup->lines)
		width = MAX(width, columns_of(line->text));
	width = MIN(width + FRAME_WIDTH, screen_width(screen));
	int height = (int)MIN(popup->lines.count, (size_t)MAX(screen_height(screen) - FRAME_HEIGHT, 1));
	struct scroller *scroller = &popup->scroller;
	// Lines to read have no cursor to see, so it stays on the first line in view.
	if (!popup->is_menu)
		scroller->top = scroller->cursor = MIN(scroller->cursor, popup->lines.count - height);
	size_t end = scroller_settle(scroller, popup->lines.count, height);

	int left = (screen_width(screen) - width) / 2, top = MAX(screen_height(screen) - height - FRAME_HEIGHT, 0) / 2;
	struct pen edge = { screen, top, left, left, left + width };
	draw_edge(edge, L'┌', popup->title, L'┐');
	for (size_t i = scroller->top; i < end; i++) {
		edge.y++;
		struct pen pen = edge, inner = { screen, edge.y, left + 1, left + 1, edge.right - 1 };
		inner.override = popup->is_menu && i == scroller->cursor ? STYLE_CURSOR : STYLE_PLAIN;
		pen_glyph(&pen, STYLE_ACCENT, L'│', 1);
		pen_write(&inner, STYLE_PLAIN, " ");
		inner.left++;
		inner.x -= scroller->shift;
		pen_write(&inner, STYLE_PLAIN, popup->lines.items[i].text);
		pen_fill(&inner, STYLE_PLAIN);
		pen.x = inner.right;
		pen_glyph(&pen, STYLE_ACCENT, L'│', 1);
	}
	edge.y++;
	draw_edge(edge, L'└', end < popup->lines.count ? "more below" : "", L'┘');
}

bool popup_press(struct popup *popup, int key, struct popup_line *chosen)
{
	if (scroller_press(&popup->scroller, key, popup->lines.count))
		return false;
	const struct popup_line *found = NULL;
	FOR_EACH(line, &popup->lines)
		if (key == PRESS_ENTER ? line == &popup->lines.items[popup->scroller.cursor] : line->key == key)
			found = line;
	bool has_chosen = found && popup->is_menu;
	if (has_chosen)
		*chosen = (struct popup_line){ NULL, found->key, found->thread };
	popup_release(popup);
	return has_chosen;
}

void popup_release(struct popup *popup)
{
	VECTOR_RELEASE(&popup->lines);
	arena_release(&popup->texts);
	*popup = (struct popup){ 0 };
}
