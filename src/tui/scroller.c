#include "tui/scroller.h"

enum {
	SHIFT_STEP = 16,
	MOST_SHIFT = 1 << 14
};

bool scroller_press(struct scroller *scroller, int key, size_t count)
{
	switch (key) {
	case PRESS_UP:
		scroller->cursor -= scroller->cursor > 0;
		break;
	case PRESS_DOWN:
		scroller->cursor++;
		break;
	case PRESS_PAGE_UP:
		scroller->cursor -= MIN(scroller->cursor, scroller->page);
		scroller->top -= MIN(scroller->top, scroller->page);
		break;
	case PRESS_PAGE_DOWN:
	case ' ':
		scroller->cursor += scroller->page;
		scroller->top += scroller->page;
		break;
	case PRESS_HOME:
		scroller->cursor = 0;
		scroller->shift = 0;
		break;
	case PRESS_END:
		scroller->cursor = count;
		break;
	case PRESS_LEFT:
		scroller->shift = MAX(scroller->shift - SHIFT_STEP, 0);
		break;
	case PRESS_RIGHT:
		scroller->shift = MIN(scroller->shift + SHIFT_STEP, MOST_SHIFT);
		break;
	default:
		return false;
	}
	scroller_settle(scroller, count, (int)scroller->page);
	return true;
}

size_t scroller_settle(struct scroller *scroller, size_t count, int height)
{
	size_t page = scroller->page = MAX(height, 1);
	scroller->cursor = MIN(scroller->cursor, count ? count - 1 : 0);
	scroller->top = MIN(MIN(scroller->top, scroller->cursor), count - MIN(count, page));
	if (scroller->cursor >= scroller->top + page)
		scroller->top = scroller->cursor + 1 - page;
	return MIN(scroller->top + MAX(height, 0), count);
}

void scroller_reveal(struct scroller *scroller, size_t line, int height)
{
	scroller->cursor = line;
	scroller->top = line - MIN(line, (size_t)MAX(height, 0) / 2);
}
