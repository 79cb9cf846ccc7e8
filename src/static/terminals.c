// The terminals that the static file knows without terminfo's files. ncurses asks here once it has found no file, and
// this takes the place of the list that it gets from `configure --with-fallbacks`, which in Debian's build is empty.
#define NCURSES_INTERNALS
#include <curses.h>
#include <string.h>
#include <term.h>

/// packaging/make-static has infocmp write them. They end with a zeroed one.
extern const TERMTYPE2 carried_terminals[];

const TERMTYPE2 *_nc_fallback2(const char *name);

/// The first stands in for any other: a terminal that is too new for a server's files imitates xterm.
const TERMTYPE2 *_nc_fallback2(const char *name)
{
	size_t length = strlen(name);
	for (const TERMTYPE2 *terminal = carried_terminals; terminal->term_names; terminal++)
		if (!strncmp(terminal->term_names, name, length) && terminal->term_names[length] == '|')
			return terminal;
	return carried_terminals;
}
