#include "stream/passes/wait_lengths.h"

#include "base/bisect.h"

struct pieces {
	struct sample_terms *items;
	size_t count;
};

static bool is_one_wait(const struct time_span *span)
{
	return span->nanoseconds >= EXACT_WAIT_NS && span->nanoseconds == span->end - span->start && span->count <= 1;
}

/// The recorder corrects lengths by the kernel's counts, so a span and its wait may differ a little.
static bool is_at_most(uint64_t length, uint64_t limit)
{
	return length - length / 50 <= limit;
}

/// TIME is a moment that some piece has. A piece without a time is the whole sample.
static struct stint_error *place(struct length_counter *counter, struct pieces pieces, uint64_t time,
				 struct alike_waits waits)
{
	size_t piece = BISECT(pieces.count - 1, at, pieces.items[at].time < time);
	TRY_ALLOC(!waits.count || VECTOR_PUSH(&counter->placed, (struct placed_waits){ piece, waits }));
	return NULL;
}

static struct stint_error *place_exact(struct length_counter *counter, const struct time_cuts *cuts,
				       struct pieces pieces, struct time_span wait)
{
	uint64_t end = cuts->ranges && cuts->ranges->count ? 0 : wait.end;
	for (size_t i = 0; cuts->ranges && i < cuts->ranges->count; i++) {
		const struct range *range = &cuts->ranges->items[i];
		if (MAX(wait.start, range->first) < MIN(wait.end, range->last))
			end = MAX(end, MIN(wait.end, range->last));
	}
	return end ? place(counter, pieces, end - 1, (struct alike_waits){ 1, wait.nanoseconds, wait.end, true })
		   : NULL;
}

/// Shares the groups' waits among the pieces as SPANS have it. Each piece that gets any gets one of the longest.
static struct stint_error *place_groups(struct length_counter *counter, struct time_cutter *cutter,
					struct pieces pieces, const struct time_spans *spans, uint64_t total)
{
	TRY(time_cutter_cut(cutter, spans, total));
	FOR_EACH(share, &cutter->pieces) {
		uint64_t before = 0, given = 0;
		FOR_EACH(group, &counter->groups) {
			before += group->count;
			uint64_t until = (uint64_t)((long double)before * share->nanoseconds / total);
			TRY(place(counter, pieces, share->time,
				  (struct alike_waits){ until - given, group->longest_ns, share->time + 1 }));
			given = until;
		}
	}
	return NULL;
}

/// Whether each long span is a wait of its own. In a call that blocked several times they are only parts.
static bool spans_are_waits(const struct length_counter *counter, const struct summed_waits *sum, uint64_t total)
{
	uint64_t count = 0, longest = 0;
	FOR_EACH(span, sum->spans) {
		count += is_one_wait(span);
		longest = MAX(longest, is_one_wait(span) ? span->nanoseconds : 0);
	}
	return sum->has_true_spans && count <= total &&
	       (!counter->groups.count || is_at_most(VECTOR_LAST(&counter->groups)->longest_ns, longest));
}

/// Takes a wait of this length out of its group, if there are groups.
static bool take_from_group(struct length_counter *counter, uint64_t length)
{
	FOR_EACH(group, &counter->groups) {
		if (group->count && is_at_most(length, group->longest_ns)) {
			group->count--;
			return true;
		}
	}
	return !counter->groups.count;
}

static struct stint_error *place_sum(struct length_counter *counter, const struct summed_waits *sum,
				     struct time_cutter *cutter, struct pieces pieces, uint64_t total)
{
	const bool has_exact = spans_are_waits(counter, sum, total);
	uint64_t nanoseconds = sum->nanoseconds;
	counter->rest.count = 0;
	FOR_EACH(span, sum->spans) {
		if (has_exact && is_one_wait(span) && take_from_group(counter, span->nanoseconds)) {
			TRY(place_exact(counter, &cutter->cuts, pieces, *span));
			nanoseconds -= MIN(nanoseconds, span->nanoseconds);
			total--;
		} else {
			// Where the spans have counts, those are a better measure of their waits than time is.
			uint64_t share = sum->spans->items->count ? span->count : span->nanoseconds;
			TRY_ALLOC(!share ||
				  VECTOR_PUSH(&counter->rest, (struct time_span){ span->start, span->end, share }));
		}
	}
	if (!total)
		return NULL;
	if (!counter->groups.count)
		TRY_ALLOC(VECTOR_PUSH(&counter->groups, (struct length_group){ total, nanoseconds / total }));
	return place_groups(counter, cutter, pieces, counter->rest.count ? &counter->rest : sum->spans, total);
}

static int compare_placed(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct placed_waits *)a)->piece, ((const struct placed_waits *)b)->piece);
}

static struct stint_error *hand_out(struct length_counter *counter, struct pieces pieces, struct arena *arena)
{
	if (pieces.count > 1)
		VECTOR_SORT(&counter->placed, compare_placed, NULL);
	const struct placed_waits *placed = counter->placed.items;
	for (size_t first = 0, end = 0; first < counter->placed.count; first = end) {
		while (end < counter->placed.count && placed[end].piece == placed[first].piece)
			end++;
		struct wait_lengths *lengths =
			arena_alloc(arena, sizeof(*lengths) + (end - first) * sizeof(*lengths->items));
		TRY_ALLOC(lengths);
		for (lengths->count = 0; lengths->count < end - first; lengths->count++)
			lengths->items[lengths->count] = placed[first + lengths->count].waits;
		pieces.items[placed[first].piece].lengths = lengths;
	}
	return NULL;
}

struct stint_error *length_counter_count(struct length_counter *counter, const struct summed_waits *sum,
					 struct time_cutter *cutter, struct completed *done, size_t first)
{
	const struct pieces pieces = { done->terms.items + first, done->terms.count - first };
	if (!pieces.count || !sum->spans->count)
		return NULL;
	counter->groups.count = counter->placed.count = 0;
	struct wait_cause cause = sum->cause ? *sum->cause : (struct wait_cause){ 0 };
	uint64_t total = cause.group_count ? 0 : MAX(sum->weight, 1), longest = sum->nanoseconds;
	for (struct length_group group; wait_cause_next_group(&cause, &group);) {
		if (!group.count || __builtin_add_overflow(total, group.count, &total))
			continue;
		TRY_ALLOC(VECTOR_PUSH(&counter->groups, group));
		longest = group.longest_ns;
	}
	if (total == 1)
		TRY(place_exact(counter, &cutter->cuts, pieces,
				(struct time_span){ sum->spans->items->start, VECTOR_LAST(sum->spans)->end, longest }));
	else if (total)
		TRY(place_sum(counter, sum, cutter, pieces, total));
	return hand_out(counter, pieces, &done->records);
}

void length_counter_release(struct length_counter *counter)
{
	VECTOR_RELEASE(&counter->groups);
	VECTOR_RELEASE(&counter->rest);
	VECTOR_RELEASE(&counter->placed);
}
