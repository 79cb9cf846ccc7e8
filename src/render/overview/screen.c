#include "render/overview/screen.h"

#include "base/numbers.h"
#include "perfdata/format.h"
#include "profile/rows/rows.h"

#include <inttypes.h>

enum {
	LEAST_PERCENT = 1,
	/// A waker of less than this share of a row's time is given with its share.
	WHOLE_PERCENT = 90,
	LEAST_WAKER_PERCENT = 5,
	DURATION_WIDTH = 9,
	PERCENT_WIDTH = 8,
	/// Where the words begin after a duration, and after a share too.
	WAIT_INDENT = DURATION_WIDTH + 2,
	SHARE_INDENT = WAIT_INDENT + PERCENT_WIDTH + 1,
	MOST_NAME_BYTES = 44,
	/// What a wait's two lines leave for who it was, and lose where they break.
	ACTOR_BYTES = 20,
};

/// How many rows each part may have. The first that fits is taken, or else the last.
static const struct layout {
	size_t steps, waits, idle_waits, functions, paths;
} layouts[] = {
	{ 6, 5, 2, 5, 3 }, { 6, 4, 2, 4, 3 }, { 6, 4, 1, 3, 2 }, { 6, 3, 1, 3, 2 }, { 5, 3, 1, 2, 1 },
	{ 5, 2, 1, 2, 1 }, { 5, 2, 1, 2, 0 }, { 4, 2, 0, 1, 0 }, { 4, 1, 0, 1, 0 }, { 2, 1, 0, 1, 0 },
};

/// Text that breaks between its pieces, and goes on at an indent.
struct flow {
	struct text *out;
	const struct screen_style *style;
	size_t indent, column;
	bool has_pieces;
	struct text piece;
};

static void flow_release(struct flow *flow)
{
	flow->out->failed |= flow->piece.failed;
	text_char(flow->out, '\n');
	text_release(&flow->piece);
}

static void flow_break(struct flow *flow)
{
	text_char(flow->out, '\n');
	text_repeat(flow->out, ' ', (ptrdiff_t)flow->indent);
	flow->column = flow->indent;
	flow->has_pieces = false;
}

/// Takes what was written to `piece`. One that is longer than a line breaks at spaces, or else anywhere.
static void flow_piece(struct flow *flow)
{
	SCOPED(text) escaped = { 0 };
	text_name(&escaped, text_string(&flow->piece), 0);
	flow->piece.count = 0;
	size_t columns = flow->style->columns;
	if (flow->has_pieces && flow->column + 1 + escaped.count > columns)
		flow_break(flow);
	text_repeat(flow->out, ' ', flow->has_pieces);
	flow->column += flow->has_pieces;
	const char *rest = text_string(&escaped);
	for (size_t room; strlen(rest) > (room = columns - flow->column); flow_break(flow)) {
		const char *space = memrchr(rest + 1, ' ', room);
		size_t length = space ? (size_t)(space - rest) : room;
		while (length > 1 && (rest[length] & 0xc0) == 0x80)
			length--;
		text_bytes(flow->out, rest, length);
		rest += length + !!space;
	}
	text_put(flow->out, rest);
	flow->column += strlen(rest);
	flow->has_pieces = true;
	flow->out->failed |= escaped.failed;
}

PRINTF_LIKE(2, 3) static void flow_say(struct flow *flow, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	text_vformat(&flow->piece, format, arguments);
	va_end(arguments);
	flow_piece(flow);
}

/// Right-aligned in WIDTH.
static void text_duration(struct text *out, uint64_t nanoseconds, int width)
{
	double seconds = (double)nanoseconds / NS_PER_SECOND;
	if (seconds >= 0.9995)
		text_format(out, "%*.*f s", MAX(width - 2, 0), seconds < 100 ? 2 : 0, seconds);
	else
		text_format(out, "%*.*f ms", MAX(width - 3, 0), (seconds < 0.01) + (seconds < 0.0001 && !width),
			    seconds * 1000);
}

static struct flow flow_after_duration(struct text *out, uint64_t nanoseconds, const struct screen_style *style)
{
	text_duration(out, nanoseconds, DURATION_WIDTH);
	text_put(out, "  ");
	return (struct flow){ out, style, WAIT_INDENT, WAIT_INDENT };
}

static struct flow flow_after_share(struct text *out, uint64_t nanoseconds, uint64_t whole,
				    const struct screen_style *style)
{
	text_duration(out, nanoseconds, DURATION_WIDTH);
	text_percent(out, percent_of(nanoseconds, whole), PERCENT_WIDTH, style->colour);
	text_put(out, "  ");
	return (struct flow){ out, style, SHARE_INDENT, SHARE_INDENT };
}

static void flow_path(struct flow *flow, const struct short_path *path, const char *ending)
{
	size_t depth = 0;
	while (depth < MOST_PATH_FRAMES && path->frames[depth])
		depth++;
	if (path->is_cut)
		text_put(&flow->piece, ELLIPSIS PATH_ARROW);
	while (depth--)
		flow_say(flow, "%s%s", path->frames[depth], depth ? " >" : ending);
}

static void text_actor(struct text *out, const struct thread_group *actor, bool with_pid)
{
	text_put(out, actor->name);
	if (actor->pid && with_pid)
		text_format(out, " %d", actor->pid);
	if (actor->arguments)
		text_format(out, " (%s)", actor->arguments);
	if (actor->threads > 1)
		text_format(out, ", %zu threads", actor->threads);
}

struct path_room screen_path_room(const struct screen_style *style)
{
	size_t line = style->columns - SHARE_INDENT - strlen(ELLIPSIS PATH_ARROW);
	return (struct path_room){ line, 2 * (style->columns - WAIT_INDENT) - ACTOR_BYTES, MIN(line, MOST_NAME_BYTES) };
}

void text_heading(struct text *out, const char *heading, bool colour)
{
	text_format(out, colour ? "\n\033[1m%s\033[m\n" : "\n%s\n", heading);
}

/// For a table of all threads, which a reader could take for a part of the critical path above it.
static void text_table_heading(struct text *out, const char *title, const struct overview *overview,
			       const struct screen_style *style)
{
	SCOPED(text) heading = { 0 };
	text_format(&heading, "%s%s", title, overview->chain.count ? ", on the path or off it" : "");
	text_heading(out, text_string(&heading), style->colour);
}

void text_wrapped(struct text *out, const char *words, size_t column, const struct screen_style *style)
{
	SCOPED(flow) flow = { out, style, column, column };
	flow_say(&flow, "%s", words);
}

void text_remark(struct text *out, const char *words, const struct screen_style *style)
{
	text_put(out, "  ");
	SCOPED(flow) flow = { out, style, strlen("    "), strlen("  ") };
	flow_say(&flow, "%s", words);
}

static bool is_worth_a_row(uint64_t nanoseconds, uint64_t whole)
{
	return percent_of(nanoseconds, whole) >= LEAST_PERCENT;
}

static const char *state_words(enum thread_state state)
{
	return state == STATE_RUNNING ? "running" : state == STATE_BLOCKED ? "waiting" : "waiting for a CPU";
}

static void text_totals(struct text *out, const struct overview *overview, const struct screen_style *style)
{
	const uint64_t *states = overview->state_ns;
	uint64_t whole = states[STATE_RUNNING] + states[STATE_BLOCKED] + states[STATE_PREEMPTED];
	text_duration(out, overview->wall_ns, DURATION_WIDTH);
	text_format(out, "%*s  wall", PERCENT_WIDTH + 1, "");
	if (overview->threads > 1)
		text_format(out, "; these three are summed over %zu threads", overview->threads);
	text_char(out, '\n');
	for (enum thread_state state = STATE_RUNNING; state <= STATE_PREEMPTED; state++) {
		SCOPED(flow) flow = flow_after_share(out, states[state], whole, style);
		text_put(&flow.piece, state_words(state));
		if (state == STATE_BLOCKED && is_worth_a_row(overview->idle_ns, states[state])) {
			text_put(&flow.piece, ", ");
			text_duration(&flow.piece, overview->idle_ns, 0);
			text_put(&flow.piece, " of it idle");
		}
		flow_piece(&flow);
	}
}

static void text_chain(struct text *out, const struct overview *overview, size_t most, const struct screen_style *style)
{
	for (size_t i = 0; i < MIN(overview->chain.count, most); i++) {
		const struct chain_step *step = &overview->chain.items[i];
		if (!is_worth_a_row(step->nanoseconds, overview->chain_ns))
			break;
		if (!i)
			text_heading(out, "Critical path: what decided how long it took", style->colour);
		SCOPED(flow) flow = flow_after_share(out, step->nanoseconds, overview->chain_ns, style);
		text_actor(&flow.piece, &step->actor, false);
		bool has_rest = false;
		for (size_t before = 0; before < i; before++) {
			const struct chain_step *other = &overview->chain.items[before];
			has_rest |= other->state == step->state && other->actor.name == step->actor.name &&
				    (!step->actor.arguments || other->actor.arguments == step->actor.arguments);
		}
		flow_say(&flow, " %s%s", state_words(step->state),
			 step->path.frames[0] ? ":"
			 : has_rest	      ? ", the rest"
					      : "");
		flow_path(&flow, &step->path, step->object ? "," : "");
		if (step->object)
			flow_say(&flow, "on %s", step->object);
		if (step->has_unknown_waker)
			flow_say(&flow, UNKNOWN_WAKER_NAME);
	}
}

static void text_running(struct text *out, const struct overview *overview, const struct layout *layout,
			 const struct screen_style *style)
{
	uint64_t whole = overview->state_ns[STATE_RUNNING];
	// However many threads wait meanwhile, as those of a service do for a backend.
	if (!is_worth_a_row(whole, MIN(overview_busy_ns(overview), overview->wall_ns)))
		return;
	size_t count = 0, width = 0;
	for (; count < MIN(overview->functions.count, layout->functions) &&
	       (!count || is_worth_a_row(overview->functions.items[count].nanoseconds, whole));
	     count++)
		width = MAX(width, strlen(overview->functions.items[count].key.name));
	for (size_t i = 0; i < count; i++) {
		const struct function_row *function = &overview->functions.items[i];
		if (!i)
			text_table_heading(out, "Hottest functions", overview, style);
		SCOPED(flow) flow = flow_after_share(out, function->nanoseconds, whole, style);
		const char *file = function->key.file;
		if (file && SHARE_INDENT + width + 2 + strlen(file) <= style->columns)
			flow_say(&flow, "%-*s  %s", (int)width, function->key.name, file);
		else
			flow_say(&flow, "%s", function->key.name);
	}
	for (size_t i = 0; i < MIN(overview->paths.count, layout->paths); i++) {
		const struct path_row *path = &overview->paths.items[i];
		if (i && !is_worth_a_row(path->nanoseconds, whole))
			break;
		if (!i)
			text_heading(out, "Hottest call paths", style->colour);
		SCOPED(flow) flow = flow_after_share(out, path->nanoseconds, whole, style);
		flow_path(&flow, &path->key, "");
	}
}

static void flow_site(struct flow *flow, const struct wait_row *row)
{
	text_actor(&flow->piece, &row->actor, true);
	flow_say(flow, ":");
	if (row->path.frames[0])
		flow_path(flow, &row->path, "");
	else
		flow_say(flow, UNSAMPLED_WAIT_NAME);
}

static void flow_spread(struct flow *flow, const struct wait_row *row)
{
	if (row->objects > 1)
		flow_say(flow, "on %zu different things%s", row->objects, row->count ? ";" : "");
	else if (row->object)
		flow_say(flow, "on %s%s", row->object, row->count ? ";" : "");
	if (row->count == 1)
		flow_say(flow, row->objects ? "once" : "(once)");
	if (row->count < 2)
		return;
	text_format(&flow->piece, "%" PRIu64 " times, max ", row->count);
	text_duration(&flow->piece, row->longest_ns, 0);
	text_put(&flow->piece, ", p99 ");
	text_duration(&flow->piece, row->p99_ns, 0);
	flow_piece(flow);
}

static void flow_waker(struct flow *flow, const struct wait_row *row)
{
	bool is_told = row->waker_kind == WAKER_TIMER && !compare_names(row->object, row->waker.name);
	double percent = percent_of(row->woken_ns, row->nanoseconds);
	if (!row->waker.name || is_told || percent < LEAST_WAKER_PERCENT)
		return;
	flow_break(flow);
	if (percent < WHOLE_PERCENT)
		text_format(&flow->piece, "%.0f%% ", percent);
	text_put(&flow->piece, "ended by ");
	text_actor(&flow->piece, &row->waker, true);
	flow_say(flow, "%s", row->waker_path.frames[0] ? ":" : "");
	flow_path(flow, &row->waker_path, "");
	if (row->passed_on_ns <= row->woken_ns)
		return;
	flow_break(flow);
	flow_say(flow, "%.0f%% by others in the queue, as they passed the lock on",
		 percent_of(row->passed_on_ns, row->nanoseconds));
}

/// BEFORE is the row above, or NULL.
static void text_wait(struct text *out, const struct wait_row *row, const struct wait_row *before,
		      const struct screen_style *style)
{
	SCOPED(flow) flow = flow_after_duration(out, row->nanoseconds, style);
	if (before && before->actor.name == row->actor.name && !compare_short_paths(&before->path, &row->path)) {
		flow_say(&flow, "the same call,");
	} else {
		flow_site(&flow, row);
		if (row->objects || row->count > 1)
			flow_break(&flow);
	}
	flow_spread(&flow, row);
	flow_waker(&flow, row);
}

/// Gives how many rows it showed.
static size_t text_waits(struct text *out, const struct overview *overview, size_t most,
			 const struct screen_style *style)
{
	const struct wait_row *before = NULL;
	size_t shown = 0;
	uint64_t whole = MAX(overview_busy_ns(overview), overview->chain_ns);
	FOR_EACH(row, &overview->waits) {
		if (shown == most || !is_worth_a_row(row->nanoseconds, whole))
			continue;
		if (!shown++)
			text_table_heading(out, "Longest waits", overview, style);
		text_wait(out, row, before, style);
		before = row;
	}
	return shown;
}

static void text_idle_threads(struct text *out, const struct overview *overview, const struct screen_style *style)
{
	SCOPED(flow) flow = flow_after_duration(out, overview->idle_threads_ns, style);
	flow_say(&flow, "%zu thread%s that hardly ran:", overview->idle_threads, plural(overview->idle_threads));
	FOR_EACH(actor, &overview->idle_actors) {
		bool is_last = actor == VECTOR_LAST(&overview->idle_actors);
		text_put(&flow.piece, actor->name);
		if (actor->threads > 1)
			text_format(&flow.piece, " (%zu)", actor->threads);
		size_t length = text_name_length(text_string(&flow.piece));
		if (flow.column + 1 + length + (is_last ? 0 : strlen(", " ELLIPSIS)) > style->columns) {
			flow.piece.count = 0;
			flow_say(&flow, ELLIPSIS);
			return;
		}
		flow_say(&flow, "%s", is_last ? "" : ",");
	}
}

/// Where nothing else took time, these may be the answer after all, and are told IN_FULL.
static void text_idle(struct text *out, const struct overview *overview, size_t most, bool in_full,
		      const struct screen_style *style)
{
	size_t start = out->count;
	text_heading(out, "Idle: waiting for work", style->colour);
	size_t after_heading = out->count, shown = 0;
	FOR_EACH(row, &overview->idle_waits) {
		if (shown == most || !is_worth_a_row(row->nanoseconds, overview->wall_ns))
			continue;
		shown++;
		if (in_full) {
			text_wait(out, row, NULL, style);
		} else {
			SCOPED(flow) flow = flow_after_duration(out, row->nanoseconds, style);
			flow_site(&flow, row);
		}
	}
	// A command's shell always waits for it.
	if (overview->idle_threads > (overview->chain.count > 0) && (overview->threads > 1 || !shown))
		text_idle_threads(out, overview, style);
	if (out->count == after_heading)
		out->count = start;
}

/// Waits come first among several threads, unless the critical path is mostly not blocked.
static bool running_comes_first(const struct overview *overview)
{
	uint64_t active_ns = 0;
	FOR_EACH(step, &overview->chain)
		active_ns += step->state == STATE_BLOCKED ? 0 : step->nanoseconds;
	return overview->threads < 2 ||
	       (overview->chain.count && percent_of(active_ns, overview->chain_ns) >= WHOLE_PERCENT);
}

static void text_parts(struct text *out, const struct overview *overview, const struct layout *layout,
		       const struct screen_style *style)
{
	text_totals(out, overview, style);
	text_chain(out, overview, layout->steps, style);
	if (running_comes_first(overview))
		text_running(out, overview, layout, style);
	size_t waits = text_waits(out, overview, layout->waits, style);
	uint64_t active_ns = overview->state_ns[STATE_RUNNING] + overview->state_ns[STATE_PREEMPTED];
	bool is_all = !waits && percent_of(active_ns, overview->wall_ns) < 100 - WHOLE_PERCENT;
	// Beside a critical path, whoever waits for the threads that work is of no interest.
	text_idle(out, overview, overview->chain.count ? 0 : MAX(layout->idle_waits, is_all), is_all, style);
	if (!running_comes_first(overview))
		text_running(out, overview, layout, style);
}

static size_t count_lines(const struct text *text)
{
	size_t lines = 0;
	FOR_EACH(letter, text)
		lines += *letter == '\n';
	return lines;
}

void text_overview(struct text *out, const struct overview *overview, const struct screen_style *style,
		   const struct text *footer)
{
	size_t start = out->count;
	for (size_t i = 0; i < COUNT_OF(layouts) && (!i || count_lines(out) > style->rows); i++) {
		out->count = start;
		text_parts(out, overview, &layouts[i], style);
		text_bytes(out, footer->items, footer->count);
	}
	out->failed |= footer->failed;
}
