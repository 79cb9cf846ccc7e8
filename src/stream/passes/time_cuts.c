#include "stream/passes/time_cuts.h"

enum {
	/// A longer span is cut at every so many slots, which bounds what a wait of days can cost.
	MOST_PIECES_OF_SPAN = 1024
};

static int compare_ranges(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct range *)a)->first, ((const struct range *)b)->first);
}

static struct stint_error *order_ranges(struct time_cutter *cutter)
{
	const struct ranges *given = cutter->cuts.ranges;
	struct ranges *ranges = &cutter->ranges;
	TRY_ALLOC(given && given->count ? VECTOR_APPEND(ranges, given->items, given->count)
					: VECTOR_PUSH(ranges, (struct range){ 0, UINT64_MAX }));
	VECTOR_SORT(ranges, compare_ranges, NULL);
	struct range *kept = ranges->items;
	FOR_EACH(range, ranges) {
		if (range->first > kept->last)
			*++kept = *range;
		kept->last = MAX(kept->last, range->last);
	}
	ranges->count = kept - ranges->items + 1;
	return NULL;
}

struct stint_error *time_cutter_ranges(struct time_cutter *cutter, const struct ranges **out)
{
	*out = &cutter->ranges;
	return cutter->ranges.count ? NULL : order_ranges(cutter);
}

/// Rounds so that the parts of AMOUNT add up to it.
static uint64_t part_until(uint64_t amount, uint64_t position, uint64_t whole)
{
	return position >= whole ? amount : (uint64_t)((long double)amount / whole * position);
}

static struct stint_error *add_piece(struct time_cutter *cutter, const struct time_span *span,
				     const struct range *range, uint64_t from, uint64_t to)
{
	uint64_t length = span->end - span->start, slot = cutter->cuts.slot_ns;
	struct time_piece piece = { to - 1,
				    part_until(span->nanoseconds, to - span->start, length) -
					    part_until(span->nanoseconds, from - span->start, length),
				    from };
	struct time_piece *last = cutter->pieces.count ? VECTOR_LAST(&cutter->pieces) : NULL;
	if (last && piece.nanoseconds && last->time >= range->first &&
	    (!slot || last->time / slot == piece.time / slot))
		*last = (struct time_piece){ piece.time, last->nanoseconds + piece.nanoseconds, last->since };
	else
		TRY_ALLOC(!piece.nanoseconds || VECTOR_PUSH(&cutter->pieces, piece));
	return NULL;
}

static struct stint_error *cut_span(struct time_cutter *cutter, const struct time_span *span, const struct range *range)
{
	uint64_t from = MAX(span->start, range->first), end = MIN(span->end, range->last), slot = cutter->cuts.slot_ns;
	if (from >= end || slot <= 1)
		return from < end ? add_piece(cutter, span, range, from, end) : NULL;
	bool is_solid = cutter->cuts.joins_full_slots && span->nanoseconds == span->end - span->start;
	uint64_t step = is_solid ? MAX((end - from) / slot, 1) : (end - from) / slot / MOST_PIECES_OF_SPAN + 1;
	for (uint64_t to; from < end; from = to) {
		uint64_t slots = from % slot ? 1 : MAX(MIN(step, (end - from) / slot), 1);
		to = from + MIN(end - from, slots * slot - from % slot);
		TRY(add_piece(cutter, span, range, from, to));
	}
	return NULL;
}

struct stint_error *time_cutter_cut(struct time_cutter *cutter, const struct time_spans *spans, uint64_t nanoseconds)
{
	const struct ranges *ranges;
	TRY(time_cutter_ranges(cutter, &ranges));
	cutter->pieces.count = 0;
	uint64_t whole = 0, done = 0;
	FOR_EACH(span, spans)
		whole += span->nanoseconds;
	FOR_EACH(span, spans) {
		struct time_span share = { span->start, span->end,
					   part_until(nanoseconds, done + span->nanoseconds, whole) -
						   part_until(nanoseconds, done, whole) };
		done += span->nanoseconds;
		FOR_EACH(range, ranges)
			TRY(cut_span(cutter, &share, range));
	}
	return NULL;
}

void time_cutter_release(struct time_cutter *cutter)
{
	VECTOR_RELEASE(&cutter->ranges);
	VECTOR_RELEASE(&cutter->pieces);
}
