// What screen.c takes from ncurses, through base/linkage.h. It also takes the variable stdscr.
#pragma once

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <termcap.h>

#define CURSES_LIBRARY "libncursesw.so.6"
// clang-format off
#define CURSES_FUNCTIONS(X)                                                                                    \
	X(newterm) X(delscreen) X(endwin) X(cbreak) X(noecho) X(keypad) X(nodelay) X(set_escdelay) X(curs_set) \
	X(typeahead) X(start_color) X(use_default_colors) X(init_pair) X(tigetnum) X(tigetstr) X(resizeterm)   \
	X(getmaxx) X(getmaxy) X(werase) X(wattr_set) X(wmove) X(waddnwstr) X(wrefresh) X(wget_wch)             \
	X(unget_wch) X(ungetch) X(tgetent)
// clang-format on
