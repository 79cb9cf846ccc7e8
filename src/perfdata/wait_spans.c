#include "perfdata/wait_spans.h"

#include "base/protobuf.h"
#include "perfdata/encode.h"

enum {
	NUMBERS_OF_SPAN = 3,
	/// Even with the longest numbers, so many fit a record.
	MOST_SPANS_IN_RECORD = 1500
};

bool spans_add(struct time_spans *spans, struct time_span span, bool joins)
{
	if (!span.nanoseconds)
		return true;
	if (spans->count && (joins || span.start < VECTOR_LAST(spans)->end)) {
		struct time_span *last = VECTOR_LAST(spans);
		last->end = MAX(last->end, span.end);
		last->nanoseconds += span.nanoseconds;
		last->count += span.count;
		return true;
	}
	return span.end <= span.start || VECTOR_PUSH(spans, span);
}

void encode_spans(struct text *out, uint64_t time, int32_t tid, const struct time_spans *spans)
{
	for (size_t first = 0; first < spans->count; first += MOST_SPANS_IN_RECORD) {
		size_t count = MIN(spans->count - first, MOST_SPANS_IN_RECORD);
		size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
		uint64_t position = spans->items[first].start;
		encode_u64(out, WAIT_SPANS_MAGIC);
		proto_varint(out, time);
		proto_varint(out, (uint32_t)tid);
		proto_varint(out, count);
		proto_varint(out, time - position);
		const struct time_span *from = spans->items + first;
		for (const struct time_span *span = from; span < from + count; position = span++->end) {
			uint64_t length = span->end - span->start;
			proto_varint(out, span->start - position);
			proto_varint(out, length);
			proto_varint(out, length - MIN(span->nanoseconds, length));
		}
		for (const struct time_span *span = from; span < from + count; span++)
			proto_varint(out, span->count);
		encode_ignored_record_end(out, start);
	}
}

bool decode_spans(const uint8_t *record, struct spans_record *out)
{
	out->rest = record_body(record);
	if (cursor_u64(&out->rest) != WAIT_SPANS_MAGIC)
		return false;
	out->time = cursor_uleb(&out->rest);
	out->tid = (int32_t)cursor_uleb(&out->rest);
	out->count = cursor_uleb(&out->rest);
	out->start = out->time - cursor_uleb(&out->rest);
	return !out->rest.overrun;
}

bool spans_add_recorded(struct time_spans *spans, struct spans_record record)
{
	struct cursor counts = record.rest;
	for (uint64_t left = record.count; left && !counts.overrun; left--)
		for (int i = 0; i < NUMBERS_OF_SPAN; i++)
			cursor_uleb(&counts);
	for (uint64_t position = record.start; record.count--;) {
		struct time_span span = { position + cursor_uleb(&record.rest) };
		uint64_t length = cursor_uleb(&record.rest), idle = cursor_uleb(&record.rest);
		span.end = span.start + length;
		span.nanoseconds = length - idle;
		span.count = cursor_uleb(&counts);
		if (record.rest.overrun || span.start < position || span.end < span.start || idle > length ||
		    span.end >= FIRST_FALSE_TIME)
			break;
		if (!spans_add(spans, span, false))
			return false;
		position = span.end;
	}
	return true;
}
