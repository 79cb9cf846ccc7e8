// A flame graph as a picture without code. Siblings are in the order of their names, as the stacks are.
#include "base/numbers.h"
#include "profile/rows/rows.h"
#include "render/flame/flame.h"

#include <math.h>

enum {
	WIDTH = 1200,
	MARGIN = 10,
	HEADING = 50,
	ROW = 16,
	BAND = 3,
	/// Of the font, which is monospaced so that text can be cut to fit.
	LETTER_WIDTH_TENTHS = 67,
	FLUSH_SIZE = 1 << 18
};

#define NARROWEST 0.5

struct amounts {
	uint64_t value, waiting, before;
};

struct box {
	/// NO_INDEX for the root.
	uint32_t function, row;
	/// The sums of all that comes before it, and up to its end.
	struct amounts start, end;
};

struct picture {
	const struct named_profile *named;
	struct amounts total;
	bool is_time, is_bytes;
	/// One for each function of the last stack, whose end is yet to come.
	VECTOR(struct box) open;
	VECTOR(struct box) boxes;
	uint32_t row_count;
	struct text out, name;
};

static void picture_release(struct picture *picture)
{
	VECTOR_RELEASE(&picture->open);
	VECTOR_RELEASE(&picture->boxes);
	text_release(&picture->out);
	text_release(&picture->name);
}

static void add_amounts(struct amounts *sum, const struct named_profile *named, const struct named_event *event,
			uint64_t period)
{
	if (is_baseline(named, event)) {
		sum->before += period;
	} else {
		sum->value += period;
		sum->waiting += event->waiting ? period : 0;
	}
}

static double width_of(const struct picture *picture, uint64_t value)
{
	return percent_of(value, picture->total.value) / 100 * (WIDTH - 2 * MARGIN);
}

static struct stint_error *close_boxes(struct picture *picture, size_t kept, struct amounts end)
{
	for (; picture->open.count > kept; picture->open.count--) {
		struct box box = *VECTOR_LAST(&picture->open);
		box.end = end;
		if (width_of(picture, end.value - box.start.value) < NARROWEST)
			continue;
		TRY_ALLOC(VECTOR_PUSH(&picture->boxes, box));
		picture->row_count = MAX(picture->row_count, box.row + 1);
	}
	return NULL;
}

static struct stint_error *lay_out(struct picture *picture)
{
	const struct named_profile *named = picture->named;
	FOR_EACH(event, &named->events) {
		add_amounts(&picture->total, named, event, event->total.period);
		picture->is_bytes |= event->is_bytes && event->total.period;
		picture->is_time |= event->is_time && event->total.period;
	}
	TRY_ALLOC(VECTOR_PUSH(&picture->open, (struct box){ NO_INDEX }));
	struct amounts so_far = { 0 };
	const struct named_stack *last = NULL;
	FOR_EACH(weight, &named->weights) {
		const struct named_stack *stack = &named->stacks.items[weight->stack];
		uint32_t shared = last ? stacks_shared_depth(last, stack) : 0;
		TRY(close_boxes(picture, shared + 1, so_far));
		for (uint32_t i = shared; i < stack->depth; i++)
			TRY_ALLOC(VECTOR_PUSH(&picture->open, (struct box){ stack->functions[i], i + 1, so_far }));
		add_amounts(&so_far, named, &named->events.items[weight->event], weight->sum.period);
		last = stack;
	}
	return close_boxes(picture, 0, so_far);
}

/// Appends at most MOST letters of a name, the last of which is an ellipsis if it has more.
static void put_name(struct picture *picture, const char *name, size_t most)
{
	struct text *out = &picture->out;
	picture->name.count = 0;
	text_utf8_name(&picture->name, name);
	out->failed |= picture->name.failed;
	size_t letters = 0, before_last = out->count;
	for (const char *at = text_string(&picture->name); *at; at++) {
		if ((*at & 0xc0) != 0x80) {
			if (letters++ == most) {
				out->count = before_last;
				text_put(out, "…");
				return;
			}
			before_last = out->count;
		}
		if (starts_with(at, "\xef\xbf\xbe") || starts_with(at, "\xef\xbf\xbf")) {
			// XML has no way to spell these two.
			text_put(out, "&#xfffd;");
			at += 2;
		} else if (*at == '<' || *at == '>' || *at == '&') {
			text_format(out, "&#%d;", *at);
		} else {
			text_char(out, *at);
		}
	}
}

static void put_amount(struct picture *picture, uint64_t value)
{
	if (picture->is_bytes)
		text_size(&picture->out, value, 0);
	else if (!picture->is_time)
		text_decimal(&picture->out, value, 0, ' ');
	else if (value >= NS_PER_SECOND)
		text_format(&picture->out, "%.3f s", (double)value / NS_PER_SECOND);
	else
		text_format(&picture->out, "%.3f ms", (double)value / NS_PER_MS);
}

/// The tints of page/palette.js.
static void put_tint(struct text *out, const struct function_key *key, bool waiting)
{
	static const struct tint {
		unsigned hue, spread, saturation, lightness;
	} by_kind[] = { [FUNCTION_USER] = { 14, 18, 94, 70 },
			[FUNCTION_KERNEL] = { 105, 40, 42, 66 },
			[FUNCTION_GENERATED] = { 342, 16, 78, 76 },
			[FUNCTION_MARK] = { 0, 0, 0, 80 },
			[FUNCTION_THREAD] = { 40, 0, 8, 84 } },
	  inlined = { 45, 8, 90, 76 }, waits = { 198, 16, 80, 74 }, waits_in_kernel = { 226, 14, 72, 77 };
	struct tint tint = key->inlined ? inlined : by_kind[key->kind];
	if (waiting)
		tint = key->kind == FUNCTION_KERNEL ? waits_in_kernel : waits;
	unsigned shade = 0;
	for (const char *at = key->name; *at; at++)
		shade = (shade * 31 + (uint8_t)*at) % 101;
	text_format(out, "hsl(%u,%u%%,%u%%)", tint.hue + tint.spread * shade / 100, tint.saturation, tint.lightness);
}

static void put_change(struct text *out, double value, double before)
{
	double strength = MIN(1.3 * fabs(value - before) / MAX(value, before), 1);
	text_format(out, "hsl(%d,%.0f%%,%.0f%%)", value > before ? 4 : 214, 88 * sqrt(strength), 88 - 18 * strength);
}

/// Its colour comes next.
static void open_rectangle(struct text *out, double x, unsigned y, double width, unsigned height)
{
	text_format(out, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%u\" fill=\"", x, y, width, height);
}

/// A frame that both ran and waited has the colour of the larger part, and a band as long as the other.
static void put_box(struct picture *picture, const struct box *box)
{
	static const struct function_key root = { "all", .kind = FUNCTION_THREAD };
	const struct function_key *key = box->row ? &picture->named->functions.items[box->function].key : &root;
	struct amounts own = { box->end.value - box->start.value, box->end.waiting - box->start.waiting,
			       box->end.before - box->start.before };
	bool compared = picture->named->source_count > 1;
	struct text *out = &picture->out;
	text_put(out, "<g><title>");
	put_name(picture, key->name, SIZE_MAX);
	text_format(out, "%s: %.2f%%, ", key->inlined ? " (inlined)" : "", percent_of(own.value, picture->total.value));
	put_amount(picture, own.value);
	if (compared || own.waiting) {
		text_put(out, compared ? ", was " : ", waiting ");
		put_amount(picture, compared ? own.before : own.waiting);
	}
	text_put(out, "</title>");

	double x = MARGIN + width_of(picture, box->start.value), width = width_of(picture, own.value);
	width -= MIN(width * 0.15, 1);
	double waited = compared || key->kind == FUNCTION_THREAD ? 0 : percent_of(own.waiting, own.value) / 100;
	unsigned y = HEADING + (picture->row_count - 1 - box->row) * ROW;
	open_rectangle(out, x, y, width, ROW - 1);
	if (compared)
		put_change(out, (double)own.value, (double)own.before);
	else
		put_tint(out, key, waited > 0.5);
	text_put(out, "\"/>");
	if (waited > 0 && waited < 1) {
		open_rectangle(out, x, y + ROW - 1 - BAND, width * MIN(waited, 1 - waited), BAND);
		put_tint(out, key, waited <= 0.5);
		text_put(out, "\"/>");
	}
	size_t room = (size_t)MAX((width - 4) * 10 / LETTER_WIDTH_TENTHS, 0);
	if (room >= 3) {
		text_format(out, "<text x=\"%.1f\" y=\"%u\"%s>", x + 3, y + ROW - 5,
			    key->inlined ? " font-style=\"italic\"" : "");
		put_name(picture, key->name, room);
		text_put(out, "</text>");
	}
	text_put(out, "</g>\n");
}

static void put_heading(struct picture *picture, const struct flame *flame)
{
	enum {
		MOST_LETTERS = 120
	};
	struct text *out = &picture->out;
	unsigned height = HEADING + picture->row_count * ROW + MARGIN;
	text_format(out,
		    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\""
		    " font-family=\"monospace\" font-size=\"11\">\n"
		    "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		    "<text x=\"%d\" y=\"22\" font-size=\"15\" font-weight=\"bold\">",
		    WIDTH, height, WIDTH, height, MARGIN);
	put_name(picture, flame->title, MOST_LETTERS);
	text_format(out, "</text>\n<text x=\"%d\" y=\"39\" fill=\"#666\">", MARGIN);
	put_amount(picture, picture->total.value);
	FOR_EACH(event, &picture->named->events) {
		if (event->total.samples && !is_baseline(picture->named, event)) {
			text_put(out, " of ");
			put_name(picture, event->name, MOST_LETTERS);
			break;
		}
	}
	text_put(out, *flame->facts ? " · " : "");
	put_name(picture, flame->facts, MOST_LETTERS);
	text_put(out, picture->named->source_count > 1 ? " · red is more, blue is less"
		      : picture->total.waiting	       ? " · blue is waiting"
						       : "");
	text_put(out, "</text>\n");
}

struct stint_error *write_flame_svg(const struct flame *flame, int fd)
{
	SCOPED(picture) picture = { flame->named };
	TRY(lay_out(&picture));
	put_heading(&picture, flame);
	FOR_EACH(box, &picture.boxes) {
		put_box(&picture, box);
		if (picture.out.count >= FLUSH_SIZE)
			TRY(text_flush(&picture.out, fd));
	}
	text_put(&picture.out, "</svg>\n");
	return text_flush(&picture.out, fd);
}
