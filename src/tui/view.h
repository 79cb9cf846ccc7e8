// What the browser's three views share. Each draws the lines between the title and the bottom bar.
#pragma once

#include "tui/browser.h"
#include "tui/code.h"
#include "tui/flame.h"
#include "tui/outline.h"
#include "tui/popup.h"

enum {
	MOST_TYPED_BYTES = 200
};

/// Lines of the screen.
struct area {
	int top, height;
};

struct view_kind {
	/// Catches up with the scope. It is called before the view is next drawn or gets a key.
	struct stint_error *(*refresh)(struct browser *browser);
	struct stint_error *(*draw)(struct browser *browser, struct area area);
	/// Sets KEY to PRESS_NONE if the view has dealt with it.
	struct stint_error *(*press)(struct browser *browser, int *key);
	/// Gives the function at the cursor, or NULL. The code view has no need of it.
	const struct frame *(*frame)(const struct browser *browser);
	/// Pairs of a key and a word, between spaces, for the bottom bar.
	const char *hints;
	const char *help;
};

extern const struct view_kind table_view, flame_view, code_view;

struct table_view {
	struct outline outline;
	struct scroller scroller;
	/// Of the line at the cursor, or 0 while that is the first.
	uint64_t cursor_id;
	/// Of the outline's keys.
	int widths[MOST_COLUMNS];
	bool hides_headings;
};

struct browser {
	struct browser_options options;
	struct report_style style;
	struct screen *screen;
	struct scope scope;

	/// The code view is entered from one of the others, to which it returns.
	const struct view_kind *view, *view_below;
	/// The scope has changed since each was refreshed.
	bool table_is_stale, flame_is_stale, code_is_stale;
	struct table_view table;
	struct flame_view flame;
	struct code_view code;
	struct popup popup;

	/// What is being typed, if anything, and where it goes.
	enum prompt {
		PROMPT_NONE,
		PROMPT_SEARCH,
		PROMPT_LIMIT,
		PROMPT_CODE_SEARCH,
	} prompt;
	struct text typed, search;
	/// Stands in the bottom bar until the next key.
	struct text remark;
	struct text status, messages;
	size_t messages_seen;
	bool is_done;
};

PRINTF_LIKE(2, 3) void browser_remark(struct browser *browser, const char *format, ...);
void browser_prompt(struct browser *browser, enum prompt prompt);

/// Rebuilds the scope after a change to it.
MUST_USE struct stint_error *browser_rescope(struct browser *browser);

/// Deals with a key that zooms or changes the scope, in the table or the flame graph, and then sets it to PRESS_NONE.
MUST_USE struct stint_error *zoom_press(struct browser *browser, int *key);

/// The line at the table's cursor, or NULL.
const struct outline_line *table_line(const struct browser *browser);

/// Opens the code view on a frame's function, or remarks on why not.
MUST_USE struct stint_error *code_open(struct browser *browser, const struct frame *frame);
MUST_USE struct stint_error *code_draw(struct browser *browser, struct area area);

/// As in `report --stdio`.
static inline enum style style_of_share(double percent)
{
	const double large = 5, notable = 0.5;
	return percent >= large ? STYLE_HOT : percent > notable ? STYLE_WARM : STYLE_PLAIN;
}
