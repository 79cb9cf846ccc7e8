// A box over the browser's view: a menu to choose from, or lines to read.
#pragma once

#include "base/arena.h"
#include "tui/scope.h"
#include "tui/scroller.h"

struct popup_line {
	const char *text;
	/// Choosing it is the same as pressing this key, or if there is none, it zooms to the thread.
	int key;
	struct thread_zoom thread;
};

/// A zeroed one is closed.
struct popup {
	const char *title;
	bool is_menu;
	VECTOR(struct popup_line) lines;
	struct scroller scroller;
	struct arena texts;
};

/// Copies the text.
MUST_USE struct stint_error *popup_add(struct popup *popup, struct popup_line line);
MUST_USE struct stint_error *popup_add_lines(struct popup *popup, const char *lines);

void popup_draw(struct popup *popup, struct screen *screen);

/// True if an entry was chosen. Any key but those for moving closes it.
bool popup_press(struct popup *popup, int key, struct popup_line *chosen);

void popup_release(struct popup *popup);
