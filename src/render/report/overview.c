#include "render/report/overview.h"

#include "base/numbers.h"
#include "profile/rows/rows.h"

#include <inttypes.h>

enum {
	MOST_FUNCTIONS = 5,
	MOST_PATHS = 3,
	MOST_WAITS = 4,
	LEAST_PERCENT = 1,
	DURATION_WIDTH = 9,
	PERCENT_WIDTH = 8,
	MOST_NAME_BYTES = 44,
	/// What a line has left after the figures and a sign of cut callers.
	MOST_PATH_BYTES = 72,
	MOST_LINE_BYTES = 100,
};

#define ELLIPSIS "..."
#define ARROW " > "

/// Right-aligned in WIDTH.
static void text_duration(struct text *out, uint64_t nanoseconds, int width)
{
	double seconds = (double)nanoseconds / NS_PER_SECOND;
	if (seconds >= 0.9995)
		text_format(out, "%*.*f s", MAX(width - 2, 0), seconds < 100 ? 2 : 0, seconds);
	else
		text_format(out, "%*.*f ms", MAX(width - 3, 0), seconds < 0.01 ? 1 : 0, seconds * 1000);
}

/// Keeps the end of a long name, which is the part that tells most.
static void text_short_name(struct text *out, const char *name)
{
	size_t length = strlen(name);
	if (length > MOST_NAME_BYTES) {
		text_put(out, ELLIPSIS);
		for (name += length - MOST_NAME_BYTES + strlen(ELLIPSIS); (*name & 0xc0) == 0x80;)
			name++;
	}
	text_name(out, name, 0);
}

static bool is_bare_file(const struct path_frame *frame)
{
	return !frame->symbol && *path_frame_name(frame) != '[';
}

static void text_function(struct text *out, const struct path_frame *frame)
{
	text_put(out, is_bare_file(frame) ? "[" : "");
	text_short_name(out, path_frame_name(frame));
	text_put(out, is_bare_file(frame) ? "]" : "");
}

static size_t shown_length(const struct path_frame *frame)
{
	SCOPED(text) shown = { 0 };
	text_function(&shown, frame);
	return shown.count;
}

static void text_path(struct text *out, const struct path_key *path, size_t room)
{
	size_t depth = 1, length = shown_length(path->frames);
	for (; depth < MOST_PATH_FRAMES && path->frames[depth].binary; depth++)
		if ((length += strlen(ARROW) + shown_length(&path->frames[depth])) > room)
			break;
	if (path->is_cut || length > room)
		text_put(out, ELLIPSIS ARROW);
	while (depth--) {
		text_function(out, &path->frames[depth]);
		text_put(out, depth ? ARROW : "\n");
	}
}

void text_heading(struct text *out, const char *heading, bool colour)
{
	text_format(out, colour ? "\n\033[1m%s\033[m\n" : "\n%s\n", heading);
}

void text_remark(struct text *out, const char *words)
{
	SCOPED(text) escaped = { 0 };
	text_name(&escaped, words, 0);
	const char *indent = "  ";
	for (const char *rest = text_string(&escaped); *rest; indent = "      ") {
		size_t room = MOST_LINE_BYTES - strlen(indent), length = strlen(rest);
		const char *space = length > room ? memrchr(rest + 1, ' ', room) : NULL;
		length = space ? (size_t)(space - rest) : length;
		text_format(out, "%s%.*s\n", indent, (int)length, rest);
		rest += length + !!space;
	}
}

static void text_share(struct text *out, uint64_t nanoseconds, uint64_t whole, bool colour)
{
	text_duration(out, nanoseconds, DURATION_WIDTH);
	text_percent(out, percent_of(nanoseconds, whole), PERCENT_WIDTH, colour);
	text_put(out, "  ");
}

static size_t count_shown(const struct path_times *times, size_t most, uint64_t whole)
{
	size_t count = 0;
	while (count < MIN(times->count, most) &&
	       (!count || percent_of(times->items[count].nanoseconds, whole) >= LEAST_PERCENT))
		count++;
	return count;
}

static void text_totals(struct text *out, const struct overview *overview, bool colour)
{
	const uint64_t *states = overview->state_ns;
	uint64_t whole = states[STATE_RUNNING] + states[STATE_BLOCKED] + states[STATE_PREEMPTED];
	text_duration(out, overview->wall_ns, DURATION_WIDTH);
	text_format(out, "%*s  wall", PERCENT_WIDTH + 1, "");
	if (overview->threads > 1)
		text_format(out, "; all below is summed over %zu threads", overview->threads);
	text_char(out, '\n');
	static const char labels[][20] = {
		[STATE_RUNNING] = "running", [STATE_BLOCKED] = "waiting", [STATE_PREEMPTED] = "waiting for a CPU"
	};
	for (size_t state = 0; state < COUNT_OF(labels); state++) {
		text_share(out, states[state], whole, colour);
		text_format(out, "%s\n", labels[state]);
	}
}

static void text_running(struct text *out, const struct overview *overview, bool colour)
{
	uint64_t whole = overview->state_ns[STATE_RUNNING];
	size_t count = count_shown(&overview->functions, MOST_FUNCTIONS, whole), width = 0;
	for (size_t i = 0; i < count; i++)
		width = MAX(width, shown_length(overview->functions.items[i].key.frames));
	for (size_t i = 0; i < count; i++) {
		const struct path_time *function = &overview->functions.items[i];
		const struct path_frame *frame = function->key.frames;
		if (!i)
			text_heading(out, "Hottest functions", colour);
		text_share(out, function->nanoseconds, whole, colour);
		text_function(out, frame);
		if (frame->symbol) {
			text_repeat(out, ' ', (ptrdiff_t)(width + 2 - shown_length(frame)));
			text_short_name(out, binary_short_name(frame->binary));
		}
		text_char(out, '\n');
	}
	for (size_t i = 0; i < count_shown(&overview->paths, MOST_PATHS, whole); i++) {
		if (!i)
			text_heading(out, "Hottest call paths", colour);
		text_share(out, overview->paths.items[i].nanoseconds, whole, colour);
		text_path(out, &overview->paths.items[i].key, MOST_PATH_BYTES);
	}
}

static void text_waits(struct text *out, const struct overview *overview, bool colour)
{
	uint64_t whole = overview->state_ns[STATE_BLOCKED];
	for (size_t i = 0; i < count_shown(&overview->waits, MOST_WAITS, whole); i++) {
		const struct path_time *wait = &overview->waits.items[i];
		if (!i)
			text_heading(out, "Longest waits, and where they began", colour);
		text_share(out, wait->nanoseconds, whole, colour);
		size_t start = out->count;
		text_name(out, wait->key.comm ? wait->key.comm : "a thread", 0);
		if (wait->count > 1)
			text_format(out, ", %" PRIu64 " times", wait->count);
		text_put(out, ": ");
		text_path(out, &wait->key, MOST_PATH_BYTES - MIN(out->count - start, MOST_PATH_BYTES));
	}
}

void text_overview(struct text *out, const struct overview *overview, bool colour)
{
	text_totals(out, overview, colour);
	text_running(out, overview, colour);
	text_waits(out, overview, colour);
}
