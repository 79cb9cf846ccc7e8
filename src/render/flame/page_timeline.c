// The page's timeline (see page_part.h). Its JSON is `LanesHead` in page/lanes.js, and its numbers are:
//
// - for each stack, its caller and its name; for each cause, its stack, object, waker and the waker's tid;
// - a column for each member of a stretch, lane after lane: its kind, the step to its start from that of the one before
//   in its lane, its length, its gaps and its cause.
//
// Times are in microseconds.
#include "render/flame/page_part.h"

#include <inttypes.h>

enum stretch_column {
	KINDS,
	STARTS,
	LENGTHS,
	GAPS,
	CAUSES,
	COLUMN_COUNT
};

static uint64_t microseconds_since(uint64_t start_ns, uint64_t time)
{
	return (time - MIN(time, start_ns) + 500) / 1000;
}

static uint64_t member_of(const struct thread_lane *lane, const struct lane_stretch *stretch,
			  enum stretch_column column, uint64_t start_ns)
{
	uint64_t start = microseconds_since(start_ns, stretch->start);
	switch (column) {
	case KINDS:
		return stretch->kind;
	case STARTS:
		return start - (stretch == lane->stretches.items ? 0 : microseconds_since(start_ns, stretch[-1].start));
	case LENGTHS:
		return microseconds_since(start_ns, stretch->end) - start;
	case GAPS:
		return microseconds_since(0, stretch->gaps_ns);
	default:
		return stretch->cause;
	}
}

static void pack_head(struct page_part *part, const struct lanes *lanes, uint64_t start_ns)
{
	struct text *json = &part->json;
	text_put(json, "{\"texts\":[");
	FOR_EACH(text, &lanes->texts) {
		put_comma(json);
		page_part_name(part, "", text->key);
	}
	text_put(json, "],\"threads\":[");
	FOR_EACH(lane, lanes) {
		put_comma(json);
		text_format(json, "[%d,%d,%u,%u,%zu]", lane->key.pid, lane->key.tid, lane->name, lane->command_line,
			    lane->stretches.count);
	}
	text_format(json, "],\"hasEveryWait\":%s,\"cutAt\":%" PRIu64, truth(lanes->has_every_wait),
		    microseconds_since(start_ns, lanes->cut_at));
	text_format(json, ",\"stackCount\":%zu,\"causeCount\":%zu}", lanes->stacks.count, lanes->causes.count);
}

struct stint_error *pack_timeline(const struct lanes *lanes, uint64_t start_ns, struct text *page)
{
	SCOPED(page_part) part = { 0 };
	pack_head(&part, lanes, start_ns);
	FOR_EACH(stack, &lanes->stacks) {
		put_number(&part.numbers, stack->key.caller);
		put_number(&part.numbers, stack->key.name);
	}
	FOR_EACH(cause, &lanes->causes) {
		put_number(&part.numbers, cause->key.stack);
		put_number(&part.numbers, cause->key.object);
		put_number(&part.numbers, cause->key.waker);
		put_number(&part.numbers, (uint32_t)cause->key.waker_tid);
	}
	for (enum stretch_column column = 0; column < COLUMN_COUNT; column++)
		FOR_EACH(lane, lanes)
			FOR_EACH(stretch, &lane->stretches)
				put_number(&part.numbers, member_of(lane, stretch, column, start_ns));
	return page_part_finish(&part, "timeline-part", page);
}
