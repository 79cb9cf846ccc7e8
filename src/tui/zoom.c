// The keys that the table and the flame graph share, most of which change what is shown, and their menus.
#include "base/numbers.h"
#include "tui/view.h"

enum {
	MOST_LISTED_THREADS = 1000
};

struct zoom_share {
	/// The machine above the tid.
	uint64_t key;
	const struct context *context;
	uint64_t period;
};

struct thread_shares {
	SET_OF(struct zoom_share);
};

static void thread_shares_release(struct thread_shares *shares)
{
	SET_RELEASE(shares);
}

static int compare_shares(const void *a, const void *b, void *unused)
{
	const struct zoom_share *first = a, *second = b;
	return first->period != second->period ? COMPARE(second->period, first->period)
					       : COMPARE(first->key, second->key);
}

static struct stint_error *list_threads(struct browser *browser)
{
	const struct scope *scope = &browser->scope;
	const struct row_table *table = scope_table(scope);
	SCOPED(thread_shares) shares = { 0 };
	uint64_t whole = 0;
	FOR_EACH(pile, &scope->profile->piles) {
		if (!pile_leads_table(scope->profile, pile, table))
			continue;
		whole += pile->sum.period;
		if (!scope_shows_pile(scope, scope->given, pile))
			continue;
		const struct context *context = &scope->profile->contexts.items[pile->key.context];
		struct zoom_share *share = SET_ADD(&shares, (uint64_t)(uint32_t)context->key.machine_pid << 32 |
								    (uint32_t)context->key.tid);
		TRY_ALLOC(share);
		if (!share->context || context->last_seen > share->context->last_seen)
			share->context = context;
		share->period += pile->sum.period;
	}
	VECTOR_SORT(&shares, compare_shares, NULL);
	browser->popup = (struct popup){ "Threads", .is_menu = true };
	TRY(popup_add(&browser->popup, (struct popup_line){ "         every thread" }));
	SCOPED(text) text = { 0 };
	for (size_t i = 0; i < MIN(shares.count, MOST_LISTED_THREADS); i++) {
		const struct context_key *key = &shares.items[i].context->key;
		struct thread_zoom zoom = { ONE_THREAD, key->pid, key->tid, key->comm, key->machine_pid };
		text.count = 0;
		text_percent(&text, percent_of(shares.items[i].period, whole), 6, false);
		text_put(&text, "  ");
		text_thread_zoom(&text, &zoom);
		TRY(popup_add(&browser->popup, (struct popup_line){ text_string(&text), .thread = zoom }));
	}
	return NULL;
}

/// What the cursor's row says of its thread, which depends on the keys.
static struct thread_zoom thread_at_cursor(const struct browser *browser)
{
	const struct outline_line *line = table_line(browser);
	if (!line)
		return (struct thread_zoom){ ALL_THREADS };
	struct columns keys = browser->table.outline.keys;
	if (browser->style.hierarchy && !line->frame)
		keys.count = line->depth + 1;
	const struct context_key *context = line->row->subject.context;
	struct thread_zoom zoom = { ALL_THREADS, context->pid, context->tid, context->comm, context->machine_pid };
	if (columns_have(&keys, &pid_key) || columns_have(&keys, &tid_key))
		zoom.kind = ONE_THREAD;
	else if (columns_have(&keys, &process_key))
		zoom.kind = ONE_PROCESS;
	else if (columns_have(&keys, &comm_key))
		zoom.kind = context->comm ? THREADS_BY_NAME : ONE_THREAD;
	return zoom;
}

static struct file_zoom file_of(const struct frame *frame)
{
	return (struct file_zoom){ ONE_FILE, frame->key.binary ? binary_short_name(frame->key.binary) : NULL };
}

static struct stint_error *zoom_to_thread(struct browser *browser)
{
	struct thread_zoom *zoom = &browser->scope.thread;
	if (zoom->kind == ALL_THREADS && thread_at_cursor(browser).kind == ALL_THREADS)
		return list_threads(browser);
	*zoom = zoom->kind == ALL_THREADS ? thread_at_cursor(browser) : (struct thread_zoom){ ALL_THREADS };
	return browser_rescope(browser);
}

/// Without such a key, a row has samples from many files.
static bool rows_have_files(const struct browser *browser)
{
	const struct columns *order = &browser->scope.request.order;
	for (size_t i = 0; i < order->count; i++)
		if (order->items[i]->of_frame)
			return true;
	return false;
}

static struct stint_error *zoom_to_file(struct browser *browser, bool kernel)
{
	struct file_zoom *zoom = &browser->scope.file;
	const struct frame *frame = browser->view->frame(browser);
	if (zoom->kind == THE_KERNEL || (zoom->kind == ONE_FILE && !kernel))
		*zoom = (struct file_zoom){ ALL_FILES };
	else if (!rows_have_files(browser))
		browser_remark(browser, "These rows are not of one file each. Add dso to --sort.");
	else if (!kernel && !frame)
		browser_remark(browser, "The cursor is not on a function or a file.");
	else
		*zoom = kernel ? (struct file_zoom){ THE_KERNEL } : file_of(frame);
	return browser_rescope(browser);
}

static struct stint_error *zoom_out(struct browser *browser)
{
	struct scope *scope = &browser->scope;
	if (browser->search.count) {
		browser->search.count = 0;
	} else if (scope->file.kind != ALL_FILES) {
		scope->file.kind = ALL_FILES;
	} else if (scope->thread.kind != ALL_THREADS) {
		scope->thread.kind = ALL_THREADS;
	} else {
		if (browser->view == &table_view)
			browser_remark(browser, "There is nothing to zoom out of. q leaves.");
		browser->view = &table_view;
		return NULL;
	}
	return browser_rescope(browser);
}

static struct stint_error *add_entry(struct browser *browser, char key, const char *verb, struct text *object)
{
	SCOPED(text) text = { 0 };
	text_format(&text, "%c  %s%s", key, verb, text_string(object));
	object->count = 0;
	return popup_add(&browser->popup, (struct popup_line){ text_string(&text), key });
}

static struct stint_error *open_menu(struct browser *browser)
{
	const struct scope *scope = &browser->scope;
	const struct frame *frame = browser->view->frame(browser);
	const struct outline_line *line = table_line(browser);
	struct thread_zoom thread = scope->thread.kind ? scope->thread : thread_at_cursor(browser);
	browser->popup = (struct popup){ "Menu", .is_menu = true };
	SCOPED(text) object = { 0 };
	if (frame && frame->symbol) {
		text_frame_name(&object, frame, TREE_BY_FUNCTION);
		TRY(add_entry(browser, 'a', "Annotate ", &object));
	}
	if (line && line->fold != FOLD_NONE)
		TRY(add_entry(browser, '+', line->fold == FOLD_SHUT ? "Expand" : "Collapse", &object));
	if (thread.kind) {
		text_thread_zoom(&object, &thread);
		TRY(add_entry(browser, 't', scope->thread.kind ? "Zoom out of " : "Zoom into ", &object));
	}
	if (scope->file.kind || frame) {
		struct file_zoom file = scope->file.kind ? scope->file : file_of(frame);
		text_file_zoom(&object, &file);
		TRY(add_entry(browser, 'd', scope->file.kind ? "Zoom out of " : "Zoom into ", &object));
	}
	TRY(add_entry(browser, 'T', "Pick a thread", &object));
	TRY(add_entry(browser, 'g', browser->view == &table_view ? "Flame graph" : "Table", &object));
	return add_entry(browser, 'q', "Leave", &object);
}

struct stint_error *zoom_press(struct browser *browser, int *key)
{
	struct scope *scope = &browser->scope;
	int pressed = *key;
	*key = PRESS_NONE;
	switch (pressed) {
	case PRESS_TAB:
	case PRESS_BACK_TAB:
		if (scope->rows.tables.count < 2)
			browser_remark(browser, "No other event has samples.");
		scope_step_table(scope, pressed == PRESS_BACK_TAB);
		browser->table_is_stale = browser->flame_is_stale = browser->code_is_stale = true;
		return NULL;
	case 'F':
		scope->request.relative = !scope->request.relative;
		return browser_rescope(browser);
	case 't':
		return zoom_to_thread(browser);
	case 'T':
		return list_threads(browser);
	case 'd':
	case 'k':
		return zoom_to_file(browser, pressed == 'k');
	case PRESS_ESCAPE:
	case PRESS_BACKSPACE:
		return zoom_out(browser);
	case '/':
		browser_prompt(browser, PROMPT_SEARCH);
		text_put(&browser->typed, text_string(&browser->search));
		return NULL;
	case 'a':
		return code_open(browser, browser->view->frame(browser));
	case 'g':
		browser->view = browser->view == &table_view ? &flame_view : &table_view;
		return NULL;
	case 'm':
	case PRESS_ENTER:
		return open_menu(browser);
	default:
		*key = pressed;
		return NULL;
	}
}
