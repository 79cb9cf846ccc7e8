#include "stream/call_log.h"

#include "base/bisect.h"
#include "base/sort.h"

enum {
	SLOW_ONE_IN = 100,
	LEAST_TIMES_MEDIAN = 2,
	/// So that one call in a thousand is not explained together with nine that only had a little bad luck.
	MOST_TIMES_BELOW_MEAN = 10,
};

void call_log_release(struct call_log *log)
{
	FOR_EACH(function, log)
		VECTOR_RELEASE(&function->calls);
	VECTOR_RELEASE(log);
	arena_release(&log->names);
}

static struct stint_error *take_record(struct call_log *log, const uint8_t *record)
{
	struct timed_function described;
	if (decode_timed_function(record, &described) && described.number == log->count) {
		TRY_ALLOC(described.name = arena_string(&log->names, described.name, strlen(described.name)));
		TRY_ALLOC(described.file = arena_string(&log->names, described.file, strlen(described.file)));
		TRY_ALLOC(VECTOR_PUSH(log, (struct logged_function){ described }));
	}
	uint64_t number;
	struct call_totals totals;
	if (decode_call_totals(record, &number, &totals) && number < log->count)
		log->items[number].totals = totals;
	struct timed_call call;
	for (struct call_cursor cursor = calls_of_record(record); call_cursor_next(&cursor, &call);)
		TRY_ALLOC(call.function >= log->count || VECTOR_PUSH(&log->items[call.function].calls, call));
	return NULL;
}

enum call_order {
	BY_LENGTH,
	BY_START,
	BY_THREAD,
};

/// Calls that are equal in it keep their order.
static struct stint_error *sort_calls(struct timed_calls *calls, enum call_order order)
{
	size_t count = calls->count;
	if (count < 2)
		return NULL;
	AUTO_FREE struct word_pair *room = count <= UINT32_MAX ? reallocarray(NULL, 2 * count, sizeof(*room)) : NULL;
	AUTO_FREE struct timed_call *sorted = reallocarray(NULL, count, sizeof(*sorted));
	TRY_ALLOC(room && sorted);
	struct word_pair *pairs = room, *spare = room + count;
	for (size_t i = 0; i < count; i++) {
		const struct timed_call *call = &calls->items[i];
		uint64_t word = order == BY_LENGTH  ? call->nanoseconds
				: order == BY_START ? call->start
						    : (uint32_t)call->tid;
		pairs[i] = (struct word_pair){ word, i };
	}
	sort_by_word(&pairs, &spare, count);
	for (size_t i = 0; i < count; i++)
		sorted[i] = calls->items[pairs[i].value];
	free(calls->items);
	*calls = (struct timed_calls){ TAKE(sorted), count, count };
	return NULL;
}

static struct stint_error *settle(struct logged_function *function)
{
	uint64_t first = UINT64_MAX, last = 0;
	FOR_EACH(call, &function->calls) {
		function->total_ns += call->nanoseconds;
		first = MIN(first, call->start);
		last = MAX(last, call->start + call->nanoseconds);
	}
	function->elapsed_ns = last - MIN(first, last);
	return sort_calls(&function->calls, BY_LENGTH);
}

struct stint_error *call_log_read(struct reader *reader, struct call_log *log)
{
	for (struct record record;;) {
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			break;
		reader_release_before(reader, record.block);
		if (record.type == RECORD_EVENT_TYPE)
			TRY(take_record(log, record.bytes));
	}
	FOR_EACH(function, log)
		TRY(settle(function));
	if (log->count)
		return NULL;
	return error_cure(error_new(STINT_ERROR_USAGE, "%s has no timed calls", reader_recording(reader)->path),
			  "Record with `stint calls FUNCTION -- COMMAND`.");
}

struct stint_error *call_log_require(const struct call_log *log, const char *name)
{
	SCOPED(text) names = { 0 };
	FOR_EACH(function, log) {
		if (!strcmp(function->described.name, name))
			return NULL;
		text_format(&names, "%s%s", names.count ? ", " : "", function->described.name);
	}
	return error_cure(error_new(STINT_ERROR_USAGE, "%s was not timed in this recording", name), "It has %s.",
			  text_string(&names));
}

uint64_t calls_percentile_ns(const struct logged_function *function, unsigned percent)
{
	return function->calls.items[(function->calls.count * percent + 99) / 100 - 1].nanoseconds;
}

size_t calls_shorter_than(const struct logged_function *function, uint64_t nanoseconds)
{
	return BISECT(function->calls.count, i, function->calls.items[i].nanoseconds < nanoseconds);
}

size_t calls_ordinary(const struct logged_function *function, const struct call_choice *choice)
{
	const struct timed_calls *calls = &function->calls;
	if (choice->slow_ns || !calls->count)
		return calls_shorter_than(function, choice->slow_ns);
	size_t slowest = (calls->count + SLOW_ONE_IN - 1) / SLOW_ONE_IN;
	uint64_t sum = 0;
	for (size_t i = calls->count - slowest; i < calls->count; i++)
		sum += calls->items[i].nanoseconds;
	uint64_t least =
		MAX(LEAST_TIMES_MEDIAN * calls_percentile_ns(function, 50), sum / slowest / MOST_TIMES_BELOW_MEAN);
	size_t shorter = calls_shorter_than(function, MAX(least, 1));
	return MAX(shorter, calls->count - slowest);
}

static void join_overlaps(struct call_spans *spans)
{
	struct timed_calls *calls = &spans->calls;
	size_t kept = 0;
	FOR_EACH(call, calls) {
		struct timed_call *last = kept ? &calls->items[kept - 1] : NULL;
		if (last && last->tid == call->tid && call->start - last->start < last->nanoseconds)
			last->nanoseconds = MAX(last->nanoseconds, call->start + call->nanoseconds - last->start);
		else
			calls->items[kept++] = *call;
	}
	calls->count = kept;
	FOR_EACH(call, calls)
		spans->total_ns += call->nanoseconds;
}

struct stint_error *call_spans_gather(const struct call_choice *choice, bool only_slow, struct call_spans *spans)
{
	TRY(choice->function ? call_log_require(choice->log, choice->function) : NULL);
	FOR_EACH(function, choice->log) {
		if ((choice->only && function != choice->only) ||
		    (choice->function && strcmp(choice->function, function->described.name) != 0))
			continue;
		const struct timed_calls *calls = &function->calls;
		for (size_t i = only_slow ? calls_ordinary(function, choice) : 0; i < calls->count; i++)
			TRY_ALLOC(calls->items[i].has_moved || VECTOR_PUSH(&spans->calls, calls->items[i]));
	}
	TRY(sort_calls(&spans->calls, BY_START));
	TRY(sort_calls(&spans->calls, BY_THREAD));
	join_overlaps(spans);
	return NULL;
}

void call_spans_release(struct call_spans *spans)
{
	VECTOR_RELEASE(&spans->calls);
	spans->total_ns = 0;
}

size_t call_spans_search(const struct call_spans *spans, int32_t tid, uint64_t time)
{
	const struct timed_call *calls = spans->calls.items;
	return BISECT(spans->calls.count, i,
		      (uint32_t)calls[i].tid < (uint32_t)tid ||
			      (calls[i].tid == tid && calls[i].start + calls[i].nanoseconds <= time));
}
