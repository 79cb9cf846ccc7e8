#include "render/calls/calls.h"

#include "base/numbers.h"
#include "render/calls/histogram.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	LENGTH_WIDTH = 9,
	MOST_BAR_COLUMNS = 40,
	MOST_CAUSES = 5,
	/// A longer path loses its middle.
	MOST_OUTER_FRAMES = 4,
	MOST_INNER_FRAMES = 6,
	/// Timing that takes less of a call, and of the time from the first call to the last, needs no note.
	LEAST_COST_PERCENT = 5,
	LEAST_COST_NS = 10 * NS_PER_MS,
};

struct length_text {
	char text[24];
};

/// To three digits, or to as few as it needs with IS_ROUND.
static struct length_text length_text(uint64_t nanoseconds, bool is_round)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)nanoseconds;
	size_t unit = 0;
	for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
		value /= 1000;
	int decimals = !unit || is_round ? 0 : (value < 9.995) + (value < 99.95);
	struct length_text out;
	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, units[unit]);
	return out;
}

#define LENGTH(nanoseconds) length_text(nanoseconds, false).text

static void text_histogram(struct text *out, const struct logged_function *function)
{
	size_t most = 1;
	for (struct length_step step = { 0 }; histogram_next(function, &step);)
		most = MAX(most, step.count);
	text_char(out, '\n');
	for (struct length_step step = { 0 }; histogram_next(function, &step);) {
		text_format(out, "  %6s to %6s %9zu%s", length_text(step.least_ns, true).text,
			    length_text(step.below_ns, true).text, step.count, step.count ? "  " : "");
		text_repeat(out, '#', (ptrdiff_t)((step.count * MOST_BAR_COLUMNS + most - 1) / most));
		text_char(out, '\n');
	}
}

static void text_cause_words(struct text *out, const struct call_cause *cause)
{
	text_put(out, cause->state == STATE_RUNNING   ? "running"
		      : cause->state == STATE_BLOCKED ? "waiting"
						      : "waiting for a CPU");
	if (!cause->depth && cause->state != STATE_PREEMPTED)
		text_put(out, ", in no one place that the stacks show");
	for (size_t i = 0; i < cause->depth; i++) {
		bool is_left_out = i >= MOST_OUTER_FRAMES && i + MOST_INNER_FRAMES < cause->depth;
		if (!is_left_out || i == MOST_OUTER_FRAMES)
			text_format(out, "%s%s", i ? PATH_ARROW : " in ", is_left_out ? ELLIPSIS : cause->frames[i]);
	}
}

static void text_causes(struct text *out, const struct call_causes *causes, const struct screen_style *style)
{
	SCOPED(text) words = { 0 };
	if (!causes->slow_count)
		text_put(&words, "No call stands out. Where the time of a call goes, on average");
	else if (causes->slow_count == 1)
		text_format(&words, "Why the slowest call took %s", LENGTH(causes->slow_mean_ns));
	else
		text_format(&words, "Why the %zu slowest calls took %s on average", causes->slow_count,
			    LENGTH(causes->slow_mean_ns));
	if (causes->slow_count && causes->ordinary_count)
		text_format(&words, ", and the others %s", LENGTH(causes->ordinary_mean_ns));
	text_heading(out, text_string(&words), style->colour);
	if (causes->slow_count)
		text_format(out, "%*s %*s\n", LENGTH_WIDTH, "slow", LENGTH_WIDTH, "others");
	for (size_t i = 0; i < MIN(causes->count, MOST_CAUSES); i++) {
		const struct call_cause *cause = &causes->items[i];
		size_t start = out->count;
		if (causes->slow_count)
			text_format(out, "%*s ", LENGTH_WIDTH, LENGTH(cause->slow_ns));
		text_format(out, "%*s  ", LENGTH_WIDTH, cause->ordinary_ns ? LENGTH(cause->ordinary_ns) : "0");
		words.count = 0;
		text_cause_words(&words, cause);
		text_wrapped(out, text_string(&words), out->count - start, style);
	}
	out->failed |= words.failed;
}

static void text_slowest(struct text *out, const struct timed_calls *calls, const struct screen_style *style)
{
	text_heading(out, "The slowest, with the flags that keep `report` or `flame` to each", style->colour);
	for (size_t i = 1; i <= MIN(calls->count, SLOWEST_CALLS_LISTED); i++) {
		const struct timed_call *call = &calls->items[calls->count - i];
		text_format(out, "%*s  --tid %d --time ", LENGTH_WIDTH, LENGTH(call->nanoseconds), call->tid);
		text_seconds(out, call->start, 0, false);
		text_char(out, ',');
		text_seconds(out, call->start + call->nanoseconds + NS_PER_US, 0, false);
		text_char(out, '\n');
	}
}

void text_calls(struct text *out, const struct call_causes *causes, const struct screen_style *style)
{
	const struct logged_function *function = causes->function;
	const struct timed_calls *calls = &function->calls;
	SCOPED(text) heading = { 0 };
	text_name(&heading, function->described.name, 0);
	text_put(&heading, " in ");
	text_name(&heading, function->described.file, 0);
	text_format(&heading, ": %zu call%s", calls->count, plural(calls->count));
	if (calls->count)
		text_format(&heading, ", %s in all", LENGTH(function->total_ns));
	text_heading(out, text_string(&heading), style->colour);
	if (!calls->count)
		return;
	text_format(out, "  p50 %s   p99 %s   max %s\n", LENGTH(calls_percentile_ns(function, 50)),
		    LENGTH(calls_percentile_ns(function, 99)), LENGTH(VECTOR_LAST(calls)->nanoseconds));
	text_histogram(out, function);
	if (causes->count)
		text_causes(out, causes, style);
	if (causes->slow_count)
		text_slowest(out, calls, style);
}

static void note_untimed(const struct notes *notes, const char *name, uint64_t count, const char *cause)
{
	if (count)
		note(notes, NOTE_WARNING, "%" PRIu64 " more call%s of %s %s no time: %s", count, plural(count), name,
		     count == 1 ? "has" : "have", cause);
}

static bool is_distorted(const struct logged_function *function, uint64_t count)
{
	uint64_t cost = function->totals.cost_ns, times = 100 / LEAST_COST_PERCENT;
	return cost >= LEAST_COST_NS &&
	       (cost >= function->elapsed_ns / times ||
		(function->calls.count && cost / count >= calls_percentile_ns(function, 50) / times));
}

void note_call_caveats(const struct logged_function *function, const struct notes *notes)
{
	const char *name = function->described.name;
	const struct call_totals *totals = &function->totals;
	note_untimed(notes, name, totals->unfinished,
		     totals->needed_callers
			     ? "left by an exception or longjmp, still under way at the end, or back in a "
			       "caller before that had its probe"
			     : "left by an exception or longjmp, or still under way at the end");
	note_untimed(notes, name, totals->lost, "the recorder could not keep up");
	uint64_t count = function->calls.count + totals->unfinished + totals->lost, moved = 0;
	if (!count)
		note(notes, NOTE_WARNING, "no call of %s was seen. Where it is inlined, it has no calls to time.",
		     name);
	if (count && is_distorted(function, count))
		note(notes, NOTE_WARNING,
		     "the probes of %s fire so often that timing distorts the run. That cost %s a call and %s in all, "
		     "and up to half of it is in the times. Time a caller, or use `stint profile`.",
		     name, LENGTH(totals->cost_ns / count), LENGTH(totals->cost_ns));
	FOR_EACH(call, &function->calls)
		moved += call->has_moved;
	if (moved)
		note(notes, NOTE_WARNING,
		     "%" PRIu64
		     " call%s of %s ended on another thread, as a goroutine's or a fibre's may. Such a call is "
		     "timed, but not explained.",
		     moved, plural(moved), name);
}
