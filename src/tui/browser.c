#include "render/header_text.h"
#include "render/report/report_headings.h"
#include "tui/view.h"

#include <limits.h>

#define COMMON_HELP                                    \
	"i            How and where it was recorded\n" \
	"w            Notes and warnings\n"            \
	"h ? F1       This help\n"                     \
	"q            Leave the view, or the browser\n"
#define LIVE_HELP                                     \
	"f            Freeze the picture, or go on\n" \
	"z            Forget old samples at once, or let them fade\n"

struct stint_error *browser_new(const struct browser_options *options, struct screen *screen, struct browser **out)
{
	struct browser *browser = *out = calloc(1, sizeof(*browser));
	TRY_ALLOC(browser);
	*browser = (struct browser){
		.options = *options,
		.style = *options->style,
		.screen = screen,
		.scope = { options->recording, .given = options->rows->filter, .request = *options->rows },
		.view = &table_view,
		.table.outline = { &browser->scope, &browser->style, options->threshold_of_row,
				   .least_percent = options->style->least_percent },
		.code.style = options->listing,
	};
	// The limit can be lowered in the browser, so it hides rows rather than drops them.
	browser->scope.request.least_percent = 0;
	if (options->threshold_of_row)
		browser->scope.request.least_chain_percent = 0;
	browser->table.outline.keys = columns_keys(&options->style->columns);
	return NULL;
}

void browser_free(struct browser *browser)
{
	outline_release(&browser->table.outline);
	flame_release(&browser->flame);
	code_view_release(&browser->code);
	popup_release(&browser->popup);
	scope_release(&browser->scope);
	struct text *texts[] = { &browser->typed, &browser->search, &browser->remark, &browser->status,
				 &browser->messages };
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		text_release(texts[i]);
	free(browser);
}

struct stint_error *browser_rescope(struct browser *browser)
{
	browser->table_is_stale = browser->flame_is_stale = browser->code_is_stale = true;
	return scope_rebuild(&browser->scope);
}

struct stint_error *browser_set_profile(struct browser *browser, const struct profile *profile)
{
	browser->scope.profile = profile;
	return browser_rescope(browser);
}

bool browser_has_menu(const struct browser *browser)
{
	return browser->popup.is_menu;
}

bool browser_is_done(const struct browser *browser)
{
	return browser->is_done;
}

void browser_set_status(struct browser *browser, const char *status)
{
	browser->status.count = 0;
	text_put(&browser->status, status);
}

void browser_set_messages(struct browser *browser, const char *lines)
{
	browser->messages.count = 0;
	text_put(&browser->messages, lines);
}

void browser_remark(struct browser *browser, const char *format, ...)
{
	browser->remark.count = 0;
	va_list arguments;
	va_start(arguments, format);
	text_vformat(&browser->remark, format, arguments);
	va_end(arguments);
}

void browser_prompt(struct browser *browser, enum prompt prompt)
{
	browser->prompt = prompt;
	browser->typed.count = 0;
}

/// The comment lines of `report --stdio`, as one.
static void text_title(struct text *out, const struct browser *browser, const struct row_table *table)
{
	const struct scope *scope = &browser->scope;
	SCOPED(text) comment = { 0 };
	text_table_title(&comment, &scope->rows, table, scope->recording, &browser->style);
	for (char *rest = (char *)text_string(&comment), *line; !comment.failed && (line = strsep(&rest, "\n"));)
		if (starts_with(line, "# "))
			text_format(out, "%s%s", out->count ? ", " : "", line + strlen("# "));
}

static void draw_title(struct browser *browser)
{
	const struct scope *scope = &browser->scope;
	const struct row_table *table = scope_table(scope);
	SCOPED(text) title = { 0 };
	if (table)
		text_title(&title, browser, table);
	struct pen pen = pen_at(browser->screen, 0);
	pen_format(&pen, STYLE_BAR, " %s", table ? text_string(&title) : "No samples yet");
	if (scope->rows.tables.count > 1)
		pen_format(&pen, STYLE_BAR, "  [event %zu of %zu: Tab]", (size_t)(table - scope->rows.tables.items) + 1,
			   scope->rows.tables.count);
	pen_fill(&pen, STYLE_BAR);
}

/// Says what hides rows or samples, if anything does.
static void text_zoom(struct text *out, struct browser *browser)
{
	const struct scope *scope = &browser->scope;
	const struct filter *given = scope->given;
	const struct name_list *lists[] = { &given->comms, &given->files, &given->symbols };
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		if (lists[i]->count == 1)
			text_format(out, ", %s", lists[i]->names[0]);
	if (scope->thread.kind != ALL_THREADS) {
		text_put(out, ", ");
		text_thread_zoom(out, &scope->thread);
	}
	if (scope->file.kind != ALL_FILES) {
		text_put(out, ", ");
		text_file_zoom(out, &scope->file);
	}
	if (browser->view == &table_view && browser->search.count)
		text_format(out, ", '%s'", text_string(&browser->search));
	if (browser->view == &table_view && browser->table.outline.least_percent > 0)
		text_format(out, ", at least %g%%", browser->table.outline.least_percent);
}

/// Gives the first line that is left for the view.
static int draw_top(struct browser *browser)
{
	draw_title(browser);
	int y = 1;
	if (browser->options.live) {
		struct pen pen = pen_at(browser->screen, y++);
		pen_format(&pen, STYLE_FAINT, " %s ", text_string(&browser->status));
		pen_write(&pen, STYLE_WARNING, browser->options.live->frozen ? " frozen " : "");
		pen_write(&pen, STYLE_ACCENT, browser->options.live->zero ? " no history" : "");
	}
	SCOPED(text) zoom = { 0 };
	text_zoom(&zoom, browser);
	if (zoom.count) {
		struct pen pen = pen_at(browser->screen, y++);
		pen_format(&pen, STYLE_ACCENT, " Only%s", text_string(&zoom) + strlen(","));
		pen_write(&pen, STYLE_FAINT,
			  browser->scope.request.relative ? "  (shares of that)" : "  (shares of all)");
	}
	return y;
}

static void draw_hints(struct pen *pen, const char *hints)
{
	for (bool is_key = true; *hints; is_key = !is_key) {
		int length = (int)strcspn(hints, " ");
		const char *next = hints + length + (hints[length] == ' ');
		if (is_key && pen->x + length + (int)strcspn(next, " ") + 2 > pen->right)
			return;
		pen_format(pen, is_key ? STYLE_ACCENT : STYLE_FAINT, is_key ? " %.*s" : " %.*s ", length, hints);
		hints = next;
	}
}

static void draw_bottom(struct browser *browser)
{
	struct pen pen = pen_at(browser->screen, screen_height(browser->screen) - 1);
	if (browser->prompt) {
		pen_write(&pen, STYLE_BOLD, browser->prompt == PROMPT_LIMIT ? " Hide rows under (%): " : " Search: ");
		pen_write(&pen, STYLE_PLAIN, text_string(&browser->typed));
		pen_write(&pen, STYLE_CURSOR, " ");
	} else if (browser->remark.count) {
		pen_format(&pen, STYLE_WARNING, " %s ", text_string(&browser->remark));
	} else {
		if (browser->messages.count > browser->messages_seen)
			pen_write(&pen, STYLE_WARNING,
				  strstr(text_string(&browser->messages), "warning: ") ? " w warnings " : " w notes ");
		draw_hints(&pen, browser->view->hints);
	}
}

static struct stint_error *refresh_view(struct browser *browser)
{
	bool *stale = browser->view == &table_view   ? &browser->table_is_stale
		      : browser->view == &flame_view ? &browser->flame_is_stale
						     : &browser->code_is_stale;
	if (*stale)
		TRY(browser->view->refresh(browser));
	*stale = false;
	return NULL;
}

struct stint_error *browser_draw(struct browser *browser)
{
	screen_begin(browser->screen);
	TRY(refresh_view(browser));
	int top = draw_top(browser);
	TRY(browser->view->draw(browser, (struct area){ top, screen_height(browser->screen) - top - 1 }));
	draw_bottom(browser);
	if (browser->popup.title)
		popup_draw(&browser->popup, browser->screen);
	screen_show(browser->screen);
	return NULL;
}

static void edit(struct text *typed, int key)
{
	char bytes[MB_LEN_MAX];
	if (key == PRESS_BACKSPACE) {
		while (typed->count && (typed->items[--typed->count] & 0xc0) == 0x80)
			;
	} else if (key == ('U' & 0x1f)) {
		typed->count = 0;
	} else if (key >= ' ' && key < PRESS_UP && typed->count < MOST_TYPED_BYTES) {
		size_t length = wcrtomb(bytes, key, &(mbstate_t){ 0 });
		text_bytes(typed, bytes, length <= sizeof(bytes) ? length : 0);
	}
}

static void set_limit(struct browser *browser, char *typed)
{
	char *end;
	double percent = strtod(typed = trim(typed), &end);
	if (end[*end == '%'] || !(percent >= 0 && percent <= 100)) {
		browser_remark(browser, "'%s' is not a percentage from 0 to 100", typed);
		return;
	}
	browser->table.outline.least_percent = percent;
	browser->table_is_stale = true;
}

/// A search takes effect as it is typed.
static struct stint_error *type(struct browser *browser, int key)
{
	enum prompt prompt = browser->prompt;
	edit(&browser->typed, key == PRESS_ESCAPE ? 'U' & 0x1f : key);
	char *typed = (char *)text_string(&browser->typed);
	TRY_ALLOC(!browser->typed.failed);
	if (key == PRESS_ENTER || key == PRESS_ESCAPE)
		browser->prompt = PROMPT_NONE;
	if (prompt == PROMPT_SEARCH && strcmp(typed, text_string(&browser->search))) {
		browser->search.count = 0;
		text_put(&browser->search, typed);
		browser->table_is_stale = browser->flame_is_stale = true;
		browser->table.scroller = (struct scroller){ 0 };
		browser->table.cursor_id = 0;
	}
	if (key == PRESS_ENTER && prompt == PROMPT_LIMIT)
		set_limit(browser, typed);
	if (key != PRESS_ENTER || prompt != PROMPT_CODE_SEARCH)
		return NULL;
	browser->code.search.count = 0;
	text_put(&browser->code.search, typed);
	return browser_press(browser, 'n');
}

/// Breaks lines at spaces, so that they fit a popup.
static void wrap(struct text *text, size_t width)
{
	for (size_t at = 0, start = 0, space = 0; at < text->count; at++) {
		space = text->items[at] == ' ' ? at : space;
		if (text->items[at] == '\n') {
			start = at + 1;
		} else if (at - start >= width && space > start) {
			text->items[space] = '\n';
			start = space + 1;
		}
	}
}

static struct stint_error *show_lines(struct browser *browser, int key)
{
	SCOPED(text) lines = { 0 };
	if (key == 'i') {
		browser->popup.title = "Recording";
		text_header(&lines, browser->scope.recording, false);
	} else if (key == 'w') {
		const int margins = 6;
		browser->popup.title = "Notes and warnings";
		browser->messages_seen = browser->messages.count;
		text_put(&lines, browser->messages.count ? text_string(&browser->messages) : "There are none.");
		wrap(&lines, MAX(screen_width(browser->screen) - margins, 1));
	} else {
		browser->popup.title = "Keys";
		text_format(&lines, "%s%s" COMMON_HELP, browser->view->help, browser->options.live ? LIVE_HELP : "");
	}
	return popup_add_lines(&browser->popup, text_string(&lines));
}

static struct stint_error *press_anywhere(struct browser *browser, int key)
{
	struct live_switches *live = browser->options.live;
	if (key == 'i' || key == 'w' || key == 'h' || key == '?' || key == PRESS_HELP)
		return show_lines(browser, key);
	if (key == 'q')
		browser->is_done = true;
	else if (live && key == 'f')
		live->frozen = !live->frozen;
	else if (live && key == 'z')
		live->zero = !live->zero;
	else if (key > ' ' && key < PRESS_UP)
		browser_remark(browser, "That key does nothing here. ? lists those that do.");
	return NULL;
}

struct stint_error *browser_press(struct browser *browser, int key)
{
	browser->remark.count = 0;
	if (browser->prompt)
		return type(browser, key);
	if (browser->popup.title) {
		struct popup_line chosen;
		if (!popup_press(&browser->popup, key, &chosen))
			return NULL;
		key = chosen.key;
		if (!key) {
			browser->scope.thread = chosen.thread;
			return browser_rescope(browser);
		}
	}
	TRY(refresh_view(browser));
	TRY(browser->view->press(browser, &key));
	if (key && browser->view != &code_view)
		TRY(zoom_press(browser, &key));
	return press_anywhere(browser, key);
}
