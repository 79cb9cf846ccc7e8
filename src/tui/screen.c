#include "tui/screen.h"

#include "base/linkage.h"
#include "base/text.h"
#include "tui/curses_functions.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <wctype.h>

enum {
	ESCAPE_DELAY_MS = 25,
	MANY_COLOURS = 256
};

struct screen {
#define DECLARE(name) __typeof__(name) *name;
	CURSES_FUNCTIONS(DECLARE)
	SCREEN *terminal;
	WINDOW *window;
	FILE *file;
	int fd, width, height;
	bool colour, unicode, suspended;
	/// What screen_rescue() sets and sends.
	struct termios modes;
	struct text farewell;
};

/// Colours are for a terminal that has 256, and then for one with 8. -1 is the terminal's own.
static const struct look {
	short ink, paper, basic_ink, basic_paper;
	attr_t with_colour, without;
} looks[STYLE_END] = {
#define BOX(paper, basic_paper)                                          \
	{                                                                \
		16, paper, COLOR_BLACK, basic_paper, A_NORMAL, A_REVERSE \
	}
	[STYLE_PLAIN] = { -1, -1, -1, -1 },
	[STYLE_BOLD] = { -1, -1, -1, -1, A_BOLD, A_BOLD },
	[STYLE_FAINT] = { 244, -1, -1, -1 },
	[STYLE_BAR] = { 254, 238, COLOR_BLACK, COLOR_WHITE, A_NORMAL, A_REVERSE },
	[STYLE_CURSOR] = { 231, 25, COLOR_WHITE, COLOR_BLUE, A_BOLD, A_REVERSE },
	[STYLE_HOT] = { 203, -1, COLOR_RED, -1 },
	[STYLE_WARM] = { 71, -1, COLOR_GREEN, -1 },
	[STYLE_ACCENT] = { 38, -1, COLOR_CYAN, -1 },
	[STYLE_KERNEL] = { 68, -1, COLOR_CYAN, -1 },
	[STYLE_WARNING] = { 16, 221, COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_BOLD | A_REVERSE },
	[STYLE_BOX_USER] = BOX(209, COLOR_YELLOW),
	BOX(215, COLOR_YELLOW),
	BOX(221, COLOR_YELLOW),
	BOX(216, COLOR_YELLOW),
	[STYLE_BOX_KERNEL] = BOX(111, COLOR_CYAN),
	BOX(117, COLOR_CYAN),
	BOX(153, COLOR_CYAN),
	BOX(110, COLOR_CYAN),
	[STYLE_BOX_INLINED] = BOX(114, COLOR_GREEN),
	BOX(150, COLOR_GREEN),
	BOX(151, COLOR_GREEN),
	BOX(108, COLOR_GREEN),
	[STYLE_BOX_MATCH] = { 16, 213, COLOR_BLACK, COLOR_MAGENTA, A_NORMAL, A_REVERSE | A_UNDERLINE },
	[STYLE_BOX_MARK] = BOX(146, COLOR_WHITE),
	[STYLE_BOX_ABOVE] = { 16, 250, COLOR_BLACK, COLOR_WHITE, A_NORMAL, A_REVERSE },
	[STYLE_BOX_CURSOR] = { 231, 25, COLOR_WHITE, COLOR_BLUE, A_BOLD, A_BOLD },
};

static void set_up_colours(struct screen *screen)
{
	int colours = screen->tigetnum("colors");
	screen->colour &= colours > COLOR_WHITE && screen->start_color() == OK && screen->use_default_colors() == OK;
	for (short style = 1; screen->colour && style < STYLE_END; style++) {
		const struct look *look = &looks[style];
		if (colours >= MANY_COLOURS)
			screen->init_pair(style, look->ink, look->paper);
		else
			screen->init_pair(style, look->basic_ink, look->basic_paper);
	}
}

static void prepare_farewell(struct screen *screen)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
		const char *code = screen->tigetstr(capabilities[i]);
		// What follows $ is a delay, for hardware terminals.
		if (code)
			text_bytes(&screen->farewell, code, strcspn(code, "$"));
	}
}

struct stint_error *screen_open(int fd, bool colour, struct screen **out)
{
	OWNED(screen) screen = calloc(1, sizeof(*screen));
	TRY_ALLOC(screen);
	WINDOW **window = linkage_find(CURSES_LIBRARY, "stdscr");
#define FIND(name) &&LINKAGE_FIND(screen, CURSES_LIBRARY, name)
	if (!(window CURSES_FUNCTIONS(FIND)))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "the browser needs " CURSES_LIBRARY),
				  "Install libncursesw6.");
	screen->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (tcgetattr(fd, &screen->modes) || !(screen->file = fdopen(screen->fd, "r+")))
		return error_system(errno, "cannot use the terminal");
	// newterm() leaks if it does not know the terminal.
	if (screen->tgetent(NULL, getenv("TERM")) > 0)
		screen->terminal = screen->newterm(NULL, screen->file, screen->file);
	if (!screen->terminal || !screen->tigetstr("cup"))
		return error_cure(error_new(STINT_ERROR_UNSUPPORTED, "the browser cannot draw on the terminal '%s'",
					    getenv("TERM") ? getenv("TERM") : ""),
				  "Set TERM to one that `infocmp` knows, such as xterm-256color.");
	screen->window = *window;
	screen->colour = colour;
	screen->unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	prepare_farewell(screen);
	set_up_colours(screen);
	screen->cbreak();
	screen->noecho();
	screen->keypad(screen->window, true);
	screen->nodelay(screen->window, true);
	screen->set_escdelay(ESCAPE_DELAY_MS);
	screen->typeahead(-1);
	screen->curs_set(0);
	*out = TAKE(screen);
	return NULL;
}

void screen_free(struct screen *screen)
{
	if (screen->terminal) {
		screen_suspend(screen);
		screen->delscreen(screen->terminal);
	}
	if (screen->file)
		fclose(screen->file);
	text_release(&screen->farewell);
	free(screen);
}

void screen_suspend(struct screen *screen)
{
	if (!screen->suspended)
		screen->endwin();
	screen->suspended = true;
}

void screen_rescue(const struct screen *screen)
{
	if (write(screen->fd, screen->farewell.items, screen->farewell.count) >= 0)
		tcsetattr(screen->fd, TCSANOW, &screen->modes);
}

void screen_begin(struct screen *screen)
{
	struct winsize size;
	if (!ioctl(screen->fd, TIOCGWINSZ, &size) && size.ws_row && size.ws_col &&
	    (size.ws_row != screen->getmaxy(screen->window) || size.ws_col != screen->getmaxx(screen->window)))
		screen->resizeterm(size.ws_row, size.ws_col);
	screen->width = screen->getmaxx(screen->window);
	screen->height = screen->getmaxy(screen->window);
	screen->werase(screen->window);
}

void screen_show(struct screen *screen)
{
	screen->wrefresh(screen->window);
	screen->suspended = false;
}

int screen_width(const struct screen *screen)
{
	return screen->width;
}

int screen_height(const struct screen *screen)
{
	return screen->height;
}

/// Reads what follows an escape at once. That is a key which TERM does not describe, as when it is wrong about tmux,
/// and its letters must not be taken for commands.
static int rest_of_escape(struct screen *screen)
{
	static const char finals[] = "ABDCHF", numbers[] = "1748";
	static const int by_final[] = { PRESS_UP, PRESS_DOWN, PRESS_LEFT, PRESS_RIGHT, PRESS_HOME, PRESS_END };
	wint_t code;
	int kind = screen->wget_wch(screen->window, &code);
	if (kind != OK || (code != '[' && code != 'O')) {
		if (kind == OK)
			screen->unget_wch((wchar_t)code);
		else if (kind == KEY_CODE_YES)
			screen->ungetch((int)code);
		return PRESS_ESCAPE;
	}
	size_t length = 0;
	wint_t last = 0;
	for (; screen->wget_wch(screen->window, &code) == OK && code >= ' ' && code < '@'; length++)
		last = code;
	if (code == '~' && length == 1 && strchr(numbers, (int)last))
		return strchr(numbers, (int)last) < numbers + 2 ? PRESS_HOME : PRESS_END;
	const char *final = code > '@' && code < '~' ? strchr(finals, (int)code) : NULL;
	return final ? by_final[final - finals] : PRESS_OTHER;
}

int screen_key(struct screen *screen)
{
	static const struct {
		wint_t code;
		int key;
	} named[] = {
		{ KEY_UP, PRESS_UP },	    { KEY_DOWN, PRESS_DOWN },	  { KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT }, { KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },   { KEY_END, PRESS_END },	  { KEY_BTAB, PRESS_BACK_TAB },
		{ KEY_ENTER, PRESS_ENTER }, { KEY_F(1), PRESS_HELP },	  { KEY_BACKSPACE, PRESS_BACKSPACE },
	};
	wint_t code;
	int kind;
	do
		kind = screen->wget_wch(screen->window, &code);
	while (kind == KEY_CODE_YES && code == KEY_RESIZE);
	if (kind == ERR)
		return PRESS_NONE;
	if (kind == OK && code == PRESS_ESCAPE)
		return rest_of_escape(screen);
	if (kind == OK)
		return code == '\b' || code == 0x7f ? PRESS_BACKSPACE
		       : code == '\r'		    ? PRESS_ENTER
		       : code			    ? (int)code
						    : PRESS_OTHER;
	for (size_t i = 0; i < COUNT_OF(named); i++)
		if (named[i].code == code)
			return named[i].key;
	return PRESS_OTHER;
}

/// What the first bytes of a text are shown as.
struct letter {
	wchar_t shown[sizeof("\\xNN")];
	int bytes, columns;
};

static struct letter first_letter(const char *text)
{
	struct letter letter = { { (unsigned char)*text }, 1, 1 };
	if (*text >= ' ' && *text < 0x7f)
		return letter;
	letter.bytes = (int)mbrtowc(letter.shown, text, strnlen(text, MB_CUR_MAX), &(mbstate_t){ 0 });
	letter.columns = letter.bytes > 0 && !letter_is_control(*letter.shown) ? wcwidth(*letter.shown) : -1;
	// Any other letter without a width could hide in the text.
	if (letter.columns > 0 || (!letter.columns && iswctype(*letter.shown, wctype("combining"))))
		return letter;
	letter.bytes = 1;
	letter.columns = swprintf(letter.shown, COUNT_OF(letter.shown), L"\\x%02x", (unsigned char)*text);
	return letter;
}

int columns_of(const char *text)
{
	int columns = 0;
	for (struct letter letter; *text; text += letter.bytes)
		columns += (letter = first_letter(text)).columns;
	return columns;
}

static void put(struct pen *pen, enum style style, const wchar_t *letters, int columns)
{
	struct screen *screen = pen->screen;
	style = pen->override ? pen->override : style;
	bool whole = pen->x >= pen->left && pen->x + columns <= pen->right;
	int first = MAX(pen->x, pen->left), end = MIN(pen->x + columns, pen->right);
	pen->x += columns;
	if (first > end || screen->wmove(screen->window, pen->y, first) != OK)
		return;
	screen->wattr_set(screen->window, screen->colour ? looks[style].with_colour : looks[style].without,
			  (short)(screen->colour ? style : 0), NULL);
	if (whole)
		screen->waddnwstr(screen->window, letters, -1);
	for (; !whole && first < end; first++)
		screen->waddnwstr(screen->window, L" ", 1);
}

void pen_write(struct pen *pen, enum style style, const char *text)
{
	for (struct letter letter; *text && pen->x <= pen->right; text += letter.bytes) {
		letter = first_letter(text);
		put(pen, style, letter.shown, letter.columns);
	}
}

void pen_format(struct pen *pen, enum style style, const char *format, ...)
{
	SCOPED(text) text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_vformat(&text, format, arguments);
	va_end(arguments);
	pen_write(pen, style, text_string(&text));
}

void pen_field(struct pen *pen, enum style style, const char *text, int width)
{
	int end = pen->x + width;
	bool cut = width > 1 && columns_of(text) > width;
	struct pen inner = *pen;
	inner.right = MIN(pen->right, end - cut);
	pen_write(&inner, style, text);
	pen_fill(&inner, style);
	pen->x = end - cut;
	pen_glyph(pen, style, L'…', cut);
}

void pen_glyph(struct pen *pen, enum style style, wchar_t glyph, int times)
{
	static const wchar_t glyphs[] = L"─│┌┐└┘├┤┬┴┼…▏▶◀↑↓→←·█", likenesses[] = L"-|+++++++++~|><^v><-#";
	const wchar_t *known = pen->screen->unicode ? NULL : wcschr(glyphs, glyph);
	for (; times > 0; times--)
		put(pen, style, (wchar_t[]){ known ? likenesses[known - glyphs] : glyph, 0 }, 1);
}
