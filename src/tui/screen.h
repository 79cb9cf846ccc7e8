// The terminal: a grid to draw on, and keys. It is ncurses, which is loaded only now so that no other command waits
// for it, and whose state is global: there is one screen at a time, on one thread.
#pragma once

#include "base/error.h"

#include <wchar.h>

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_FAINT,
	STYLE_BAR,
	STYLE_CURSOR,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_ACCENT,
	STYLE_KERNEL,
	STYLE_WARNING,

	// The boxes of a flame graph. Each kind has BOX_SHADES styles, so that neighbours differ.
	BOX_SHADES = 4,
	STYLE_BOX_USER = STYLE_WARNING + 1,
	STYLE_BOX_KERNEL = STYLE_BOX_USER + BOX_SHADES,
	STYLE_BOX_INLINED = STYLE_BOX_KERNEL + BOX_SHADES,
	STYLE_BOX_MATCH = STYLE_BOX_INLINED + BOX_SHADES,
	STYLE_BOX_MARK,
	STYLE_BOX_ABOVE,
	STYLE_BOX_CURSOR,
	STYLE_END,
};

/// A key is a letter, or one of these.
enum {
	PRESS_NONE = 0,
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 0x1b,
	PRESS_UP = 0x110000,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACK_TAB,
	PRESS_BACKSPACE,
	PRESS_HELP,
	PRESS_OTHER,
};

struct screen;

/// Takes over the terminal behind FD, which is open both ways. The caller sets LC_CTYPE first, and handles SIGINT,
/// SIGTERM, SIGTSTP and SIGWINCH, or else ncurses would.
MUST_USE struct stint_error *screen_open(int fd, bool colour, struct screen **out);
void screen_free(struct screen *screen);
DEFINE_OWNED(screen)

/// Gives the terminal back until the next screen_show().
void screen_suspend(struct screen *screen);
/// Gives it back for good, and is safe in a signal handler on any thread.
void screen_rescue(const struct screen *screen);

/// Begins an empty picture of the size that the terminal has now.
void screen_begin(struct screen *screen);
void screen_show(struct screen *screen);
int screen_width(const struct screen *screen);
int screen_height(const struct screen *screen);

/// Does not block.
int screen_key(struct screen *screen);

/// Writes along one line. What falls outside the columns from `left` up to `right` is left out.
struct pen {
	struct screen *screen;
	int y, x, left, right;
	/// Everything gets this style, unless it is STYLE_PLAIN.
	enum style override;
};

static inline struct pen pen_at(struct screen *screen, int y)
{
	return (struct pen){ screen, y, .right = screen_width(screen) };
}

/// Any bytes at all. Those that make no printable letter are shown as \xNN.
void pen_write(struct pen *pen, enum style style, const char *text);
PRINTF_LIKE(3, 4) void pen_format(struct pen *pen, enum style style, const char *format, ...);
/// Takes exactly WIDTH columns: it pads, or cuts and says so.
void pen_field(struct pen *pen, enum style style, const char *text, int width);
/// Draws a line-drawing letter TIMES times, or its likeness in ASCII if the terminal lacks it.
void pen_glyph(struct pen *pen, enum style style, wchar_t glyph, int times);

static inline void pen_fill(struct pen *pen, enum style style)
{
	pen_glyph(pen, style, ' ', pen->right - pen->x);
}

/// The columns that pen_write() takes.
int columns_of(const char *text);
