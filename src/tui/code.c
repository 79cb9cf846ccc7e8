// The view of one function's source and instructions: which function, and the keys. code_lines.c draws it.
#include "tui/view.h"

void code_view_release(struct code_view *code)
{
	VECTOR_RELEASE(&code->places);
	sampled_functions_release(&code->functions);
	annotation_release(&code->annotation);
	arrows_release(&code->arrows);
	VECTOR_RELEASE(&code->wholes);
	text_release(&code->search);
}

static struct stint_error *list_functions(struct browser *browser)
{
	const struct scope *scope = &browser->scope;
	struct sampled_functions *functions = &browser->code.functions;
	sampled_functions_release(functions);
	*functions = (struct sampled_functions){ 0 };
	return sampled_functions_build(scope->profile, scope->recording, &scope->filter, scope->request.grouping,
				       functions);
}

static const struct sampled_function *find_function(const struct browser *browser, const struct frame *frame)
{
	const struct row_table *table = scope_table(&browser->scope);
	return table ? sampled_function_of(&browser->code.functions, frame, table->first_event) : NULL;
}

static struct stint_error *load(struct browser *browser, const struct sampled_function *function)
{
	struct code_view *code = &browser->code;
	annotation_release(&code->annotation);
	arrows_release(&code->arrows);
	code->annotation = (struct annotation){ 0 };
	code->arrows = (struct arrows){ 0 };
	code->wholes.count = 0;
	for (size_t i = 0; i < function->table->event_count; i++)
		TRY_ALLOC(VECTOR_PUSH(&code->wholes, code->functions.rows.totals[function->table->first_event + i]));
	TRY(annotation_build(browser->options.annotator, function, &code->annotation));
	return arrows_lay_out(&code->annotation, &code->arrows);
}

/// A live function whose samples have all faded has nothing to show.
static struct stint_error *reload(struct browser *browser)
{
	const struct code_place *place = VECTOR_LAST(&browser->code.places);
	const struct sampled_function *function =
		find_function(browser, &(struct frame){ { place->binary }, place->symbol });
	if (function)
		return load(browser, function);
	browser_remark(browser, "%s has no samples now. These are its last figures.",
		       binary_symbol_name(place->binary, place->symbol));
	return NULL;
}

static struct stint_error *refresh(struct browser *browser)
{
	TRY(list_functions(browser));
	return reload(browser);
}

static void leap(struct code_view *code, size_t line)
{
	VECTOR_LAST(&code->places)->scroller.cursor = line;
	code->has_leapt = true;
}

static struct stint_error *enter(struct browser *browser, const struct frame *frame)
{
	struct code_view *code = &browser->code;
	const struct sampled_function *function = find_function(browser, frame);
	if (!function) {
		browser_remark(browser, "No sample fell in %s itself.",
			       binary_symbol_name(frame->key.binary, frame->symbol));
		return NULL;
	}
	TRY_ALLOC(VECTOR_PUSH(&code->places, (struct code_place){ function->binary, function->symbol }));
	TRY(load(browser, function));
	leap(code, code->annotation.hottest);
	return NULL;
}

struct stint_error *code_open(struct browser *browser, const struct frame *frame)
{
	if (!frame || !frame->symbol) {
		browser_remark(browser,
			       frame ? "Code without a name cannot be annotated." : "The cursor is not on a function.");
		return NULL;
	}
	if (browser->code_is_stale)
		TRY(list_functions(browser));
	browser->code_is_stale = browser->code.is_first = false;
	browser->code.places.count = 0;
	TRY(enter(browser, frame));
	if (browser->code.places.count) {
		browser->view_below = browser->view;
		browser->view = &code_view;
	}
	return NULL;
}

struct stint_error *browser_annotate(struct browser *browser, const struct sampled_function *function)
{
	browser->scope.event = function->table->first_event;
	TRY(code_open(browser, &(struct frame){ { function->binary }, function->symbol }));
	browser->code.is_first = true;
	return NULL;
}

static struct stint_error *follow(struct browser *browser, const struct annotated_line *line)
{
	struct code_view *code = &browser->code;
	struct code_place here = *VECTOR_LAST(&code->places);
	if (line->kind == ANNOTATED_INSTRUCTION && line->jump != NO_INDEX) {
		TRY_ALLOC(VECTOR_PUSH(&code->places, here));
		leap(code, line->jump);
	} else if (line->callee) {
		return enter(browser, &(struct frame){ { here.binary }, line->callee });
	} else {
		browser_remark(browser, "This is no jump or call to a known place in the same file.");
	}
	return NULL;
}

static struct stint_error *go_back(struct browser *browser)
{
	if (browser->code.places.count == 1) {
		browser->view = browser->view_below;
		return NULL;
	}
	const struct symbol *left = VECTOR_LAST(&browser->code.places)->symbol;
	browser->code.places.count--;
	const struct code_place *place = VECTOR_LAST(&browser->code.places);
	if (place->symbol == left)
		return NULL;
	if (!find_function(browser, &(struct frame){ { place->binary }, place->symbol }))
		browser->view = browser->view_below;
	return browser->view == &code_view ? reload(browser) : NULL;
}

/// Of two instructions that cost the same, the earlier is the hotter.
static bool is_hotter(const struct annotation *annotation, size_t a, size_t b)
{
	uint64_t first = annotation->lines.items[a].sums[annotation->main_event].period,
		 second = annotation->lines.items[b].sums[annotation->main_event].period;
	return first != second ? first > second : a < b;
}

/// The sampled instruction that comes next in the order of heat, around its end.
static size_t next_by_heat(const struct annotation *annotation, size_t from, bool back)
{
	size_t next = SIZE_MAX, first = SIZE_MAX;
	for (size_t i = 0; i < annotation->lines.count; i++) {
		const struct annotated_line *line = &annotation->lines.items[i];
		if (line->kind != ANNOTATED_INSTRUCTION || !line->sums[annotation->main_event].samples)
			continue;
		if (first == SIZE_MAX || is_hotter(annotation, i, first) != back)
			first = i;
		if (i != from && is_hotter(annotation, from, i) != back &&
		    (next == SIZE_MAX || is_hotter(annotation, i, next) != back))
			next = i;
	}
	return next != SIZE_MAX ? next : first != SIZE_MAX ? first : from;
}

static void find_next(struct browser *browser, size_t from, bool back)
{
	struct code_view *code = &browser->code;
	size_t count = code->annotation.lines.count;
	for (size_t step = 1; code->search.count && step <= count; step++) {
		size_t at = (from + (back ? count - step : step)) % count;
		const struct annotated_line *line = &code->annotation.lines.items[at];
		const char *text =
			line->kind == ANNOTATED_SOURCE ? code->annotation.sources.items[line->source].text : line->text;
		if (text && search_finds(text_string(&code->search), text)) {
			leap(code, at);
			return;
		}
	}
	browser_remark(browser, code->search.count ? "No line has that." : "Search with / first.");
}

/// The cursor stays on its instruction. Places that were come from go, since they are known by their lines.
static struct stint_error *toggle_source(struct browser *browser, size_t cursor)
{
	struct code_view *code = &browser->code;
	const struct annotated_line *line = &code->annotation.lines.items[cursor];
	uint64_t address = line[line->kind == ANNOTATED_SOURCE].address;
	code->places.items[0] = *VECTOR_LAST(&code->places);
	code->places.count = 1;
	browser->options.annotator->instructions_only ^= true;
	TRY(reload(browser));
	FOR_EACH(other, &code->annotation.lines)
		if (other->kind == ANNOTATED_INSTRUCTION && other->address == address)
			leap(code, other - code->annotation.lines.items);
	return NULL;
}

static bool *switch_of(struct code_view *code, int key)
{
	switch (key) {
	case 'j':
		return &code->hides_arrows;
	case 'k':
		return &code->hides_places;
	case 'o':
		return &code->shows_offsets;
	case 'p':
		return &code->style.global;
	case 'b':
		return &code->style.by_samples;
	case 'R':
		return &code->style.encodings;
	default:
		return NULL;
	}
}

static struct stint_error *press(struct browser *browser, int *key)
{
	struct code_view *code = &browser->code;
	struct scroller *scroller = &VECTOR_LAST(&code->places)->scroller;
	size_t count = code->annotation.lines.count, cursor = scroller->cursor = MIN(scroller->cursor, count - 1);
	int pressed = *key;
	*key = PRESS_NONE;
	if (pressed == PRESS_ESCAPE || pressed == PRESS_BACKSPACE || (pressed == PRESS_LEFT && !scroller->shift))
		return go_back(browser);
	if (pressed == PRESS_ENTER)
		return follow(browser, &code->annotation.lines.items[cursor]);
	if (pressed == 's')
		return toggle_source(browser, cursor);
	if (pressed == 'q' && !code->is_first)
		browser->view = browser->view_below;
	else if (pressed == 'H')
		leap(code, code->annotation.hottest);
	else if (pressed == PRESS_TAB || pressed == PRESS_BACK_TAB)
		leap(code, next_by_heat(&code->annotation, cursor, pressed == PRESS_BACK_TAB));
	else if (pressed == '/')
		browser_prompt(browser, PROMPT_CODE_SEARCH);
	else if (pressed == 'n' || pressed == 'N')
		find_next(browser, cursor, pressed == 'N');
	else if (pressed == 't')
		code->style.measure = (code->style.measure + 1) % (LISTING_PERIOD + 1);
	else if (switch_of(code, pressed))
		*switch_of(code, pressed) ^= true;
	else if (!scroller_press(scroller, pressed, count))
		*key = pressed;
	return NULL;
}

const struct view_kind code_view = {
	refresh,
	code_draw,
	press,
	NULL,
	"? help Tab next-hot H hottest Enter follow s source / search Esc back",
	"Arrows       Move, and scroll sideways; also PgUp PgDn Space Home End\n"
	"H            Go to the hottest instruction\n"
	"Tab          Go to the next hottest; Shift-Tab for the one before\n"
	"Enter        Follow a jump or a call\n"
	"Esc Left     Go back\n"
	"/ n N        Search; go to the next, or the one before\n"
	"s k          Source; its files and line numbers\n"
	"j o R        Jump arrows; offsets for addresses; the bytes of instructions\n"
	"t            Shares, samples or periods\n"
	"p b          Shares of the function or of all; by periods or by samples\n",
};
