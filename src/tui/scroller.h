// A cursor in a list that is longer and wider than its part of the screen.
#pragma once

#include "tui/screen.h"

/// A zeroed one is at the start.
struct scroller {
	size_t cursor, top;
	/// How many columns are hidden on the left.
	int shift;
	/// How many lines were last in view.
	size_t page;
};

/// False if the key is not one for moving.
bool scroller_press(struct scroller *scroller, int key, size_t count);

/// Keeps the cursor in the list, and in view on a page of HEIGHT lines. Gives the end of the lines in view.
size_t scroller_settle(struct scroller *scroller, size_t count, int height);

/// Puts the cursor on a line, with some of those before it in view.
void scroller_reveal(struct scroller *scroller, size_t line, int height);

/// A pen for one of the lines in view, on a page that starts at line TOP of the screen.
static inline struct pen scroller_pen(const struct scroller *scroller, struct screen *screen, int top, size_t line)
{
	struct pen pen = pen_at(screen, top + (int)(line - scroller->top));
	pen.x = -scroller->shift;
	pen.override = line == scroller->cursor ? STYLE_CURSOR : STYLE_PLAIN;
	return pen;
}
