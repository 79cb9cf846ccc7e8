#include "render/overview/heap_screen.h"

#include "base/numbers.h"
#include "profile/rows/rows.h"

#include <inttypes.h>
#include <math.h>

enum {
	BYTES_WIDTH = 10,
	ERROR_WIDTH = 8,
	PERCENT_WIDTH = 8,
	PATH_INDENT = BYTES_WIDTH + ERROR_WIDTH + PERCENT_WIDTH + 3,
	MOST_NAME_BYTES = 44,
	MOST_ROWS = 5,
	LEAST_PERCENT = 1,
};

static const struct {
	enum heap_part part;
	const char *name, *heading;
} parts[] = {
	{ HEAP_LEAKED, "leaked", "Leaked: held at the end" },
	{ HEAP_PEAK, "peak", "Held at the peak" },
	{ HEAP_ALLOCATED, "allocated", "Allocated in all" },
};

struct path_room heap_screen_path_room(const struct screen_style *style)
{
	size_t room = style->columns - PATH_INDENT - strlen(ELLIPSIS PATH_ARROW);
	return (struct path_room){ room, room, MIN(MOST_NAME_BYTES, room) };
}

/// Nothing for an exact figure.
static void text_error(struct text *out, struct heap_estimate estimate, int width)
{
	SCOPED(text) error = { 0 };
	if (estimate.variance)
		text_format(&error, " +-%.0f%%", ceil(100 * heap_error(estimate) / (double)estimate.bytes));
	text_format(out, "%-*s", width, text_string(&error));
}

static void text_estimate(struct text *out, struct heap_estimate estimate)
{
	text_size(out, estimate.bytes, 0);
	text_error(out, estimate, 0);
}

static size_t depth_of(const struct short_path *path)
{
	size_t depth = 0;
	while (depth < MOST_PATH_FRAMES && path->frames[depth])
		depth++;
	return depth;
}

/// A path keeps two frames, which may take a line each.
static void text_path(struct text *out, const struct short_path *path, const struct screen_style *style)
{
	text_put(out, path->is_cut ? "  " ELLIPSIS PATH_ARROW : "  ");
	size_t column = PATH_INDENT + path->is_cut * strlen(ELLIPSIS PATH_ARROW);
	for (size_t depth = depth_of(path); depth--;) {
		const char *name = path->frames[depth];
		text_name(out, name, 0);
		column += text_name_length(name) + strlen(PATH_ARROW);
		if (depth && column + text_name_length(path->frames[depth - 1]) > style->columns)
			text_format(out, " >\n%*s", (int)(column = PATH_INDENT), "");
		else
			text_put(out, depth ? PATH_ARROW : "");
	}
	text_char(out, '\n');
}

static void text_totals(struct text *out, const struct heap_overview *overview, const struct screen_style *style)
{
	text_put(out, style->colour ? "\033[1mPeak heap " : "Peak heap ");
	text_estimate(out, overview->totals[HEAP_PEAK]);
	text_format(out, "%s after %.2f s", style->colour ? "\033[m" : "", (double)overview->peak_ns / NS_PER_SECOND);
	if (overview->resident) {
		text_put(out, "; the resident size reached ");
		text_size(out, overview->resident, 0);
	}
	text_put(out, "\nAllocated ");
	text_estimate(out, overview->totals[HEAP_ALLOCATED]);
	text_format(out, " in %.2f s; held at the end ", (double)overview->elapsed_ns / NS_PER_SECOND);
	text_estimate(out, overview->totals[HEAP_LEAKED]);
	text_char(out, '\n');
}

static void text_parts(struct text *out, const struct heap_overview *overview, size_t most,
		       const struct screen_style *style)
{
	if (!overview->totals[HEAP_ALLOCATED].bytes && !overview->totals[HEAP_PEAK].bytes) {
		text_put(out, "No allocation was seen.\n");
		return;
	}
	text_totals(out, overview, style);
	const struct heap_rows *growing = &overview->growing;
	if (growing->count)
		text_heading(out, "Growing steadily", style->colour);
	for (const struct heap_row *row = growing->items; row && row < growing->items + MIN(most, growing->count);
	     row++) {
		text_size(out, row->estimate.bytes, BYTES_WIDTH);
		text_error(out, row->estimate, ERROR_WIDTH);
		text_format(out, "%*s", PERCENT_WIDTH + 1, "a second");
		text_path(out, &row->path, style);
	}
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		const struct heap_rows *rows = &overview->sites[parts[i].part];
		if (rows->count)
			text_heading(out, parts[i].heading, style->colour);
		for (const struct heap_row *row = rows->items; row && row < rows->items + MIN(most, rows->count);
		     row++) {
			double percent = percent_of(row->estimate.bytes, overview->totals[parts[i].part].bytes);
			if (percent < LEAST_PERCENT && row != rows->items)
				break;
			text_size(out, row->estimate.bytes, BYTES_WIDTH);
			text_error(out, row->estimate, ERROR_WIDTH);
			text_percent(out, percent, PERCENT_WIDTH, style->colour);
			text_path(out, &row->path, style);
		}
	}
}

void text_heap_overview(struct text *out, const struct heap_overview *overview, const struct screen_style *style,
			const struct text *footer)
{
	size_t start = out->count, lines = SIZE_MAX;
	for (size_t most = MOST_ROWS; most && lines > style->rows; most--) {
		out->count = start;
		text_parts(out, overview, most, style);
		text_bytes(out, footer->items, footer->count);
		lines = 0;
		FOR_EACH(letter, out)
			lines += *letter == '\n';
	}
	out->failed |= footer->failed;
}

static void text_json_estimate(struct text *out, const char *name, struct heap_estimate estimate)
{
	text_format(out, "\"%s\":%" PRIu64 ",\"error\":%.0f", name, estimate.bytes, ceil(heap_error(estimate)));
}

static void text_json_rows(struct text *out, const char *unit, const struct heap_rows *rows)
{
	text_char(out, '[');
	FOR_EACH(row, rows) {
		text_put(out, row == rows->items ? "{" : ",{");
		text_json_estimate(out, unit, row->estimate);
		text_put(out, ",\"path\":[");
		for (size_t depth = depth_of(&row->path); depth--; text_put(out, depth ? "," : ""))
			text_json_string(out, row->path.frames[depth]);
		text_put(out, "]}");
	}
	text_char(out, ']');
}

void text_heap_overview_json(struct text *out, const struct heap_overview *overview, const char *recording,
			     const struct strings *notes)
{
	text_put(out, "{\"recording\":");
	text_json_string(out, recording);
	text_format(out,
		    ",\"elapsed_ns\":%" PRIu64 ",\"peak_ns\":%" PRIu64 ",\"resident_bytes\":%" PRIu64 ",\"growing\":",
		    overview->elapsed_ns, overview->peak_ns, overview->resident);
	text_json_rows(out, "bytes_per_second", &overview->growing);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		text_format(out, ",\"%s\":{", parts[i].name);
		text_json_estimate(out, "bytes", overview->totals[parts[i].part]);
		text_put(out, ",\"sites\":");
		text_json_rows(out, "bytes", &overview->sites[parts[i].part]);
		text_char(out, '}');
	}
	text_put(out, ",\"notes\":[");
	FOR_EACH(note, notes) {
		text_put(out, note == notes->items ? "" : ",");
		text_json_string(out, *note);
	}
	text_put(out, "]}\n");
}
