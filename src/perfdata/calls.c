#include "perfdata/calls.h"

#include "base/protobuf.h"
#include "perfdata/encode.h"

enum {
	/// A call takes 28 bytes at most.
	MOST_CALLS_IN_RECORD = 2048,
	MOST_NAME_BYTES = 4096,
};

static size_t begin(struct text *out, uint64_t magic, uint64_t number)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, magic);
	proto_varint(out, number);
	return start;
}

void encode_timed_function(struct text *out, const struct timed_function *function)
{
	size_t start = begin(out, TIMED_FUNCTION_MAGIC, function->number);
	proto_varint(out, function->is_kernel);
	text_format(out, "%.*s%c%.*s%c", MOST_NAME_BYTES, function->name, 0, MOST_NAME_BYTES, function->file, 0);
	encode_ignored_record_end(out, start);
}

void encode_calls(struct text *out, const struct timed_calls *calls)
{
	for (size_t done = 0; done < calls->count;) {
		size_t count = MIN(calls->count - done, MOST_CALLS_IN_RECORD), start = begin(out, CALLS_MAGIC, count);
		for (uint64_t last_end = 0; count--;) {
			const struct timed_call *call = &calls->items[done++];
			uint64_t step = call->start + call->nanoseconds - last_end;
			last_end += step;
			proto_varint(out, 2U * call->function + call->has_moved);
			proto_varint(out, (uint32_t)call->tid);
			proto_varint(out, step << 1 ^ -(step >> 63));
			proto_varint(out, call->nanoseconds);
		}
		encode_ignored_record_end(out, start);
	}
}

void encode_call_totals(struct text *out, uint32_t function, const struct call_totals *totals)
{
	size_t start = begin(out, CALL_TOTALS_MAGIC, function);
	proto_varint(out, totals->unfinished);
	proto_varint(out, totals->lost);
	proto_varint(out, totals->cost_ns);
	proto_varint(out, totals->needed_callers);
	encode_ignored_record_end(out, start);
}

bool decode_timed_function(const uint8_t *record, struct timed_function *out)
{
	struct cursor body = record_body(record);
	if (cursor_u64(&body) != TIMED_FUNCTION_MAGIC)
		return false;
	out->number = cursor_uleb(&body);
	out->is_kernel = cursor_uleb(&body);
	out->name = cursor_string(&body);
	out->file = cursor_string(&body);
	return !body.overrun;
}

bool decode_call_totals(const uint8_t *record, uint64_t *function, struct call_totals *out)
{
	struct cursor body = record_body(record);
	if (cursor_u64(&body) != CALL_TOTALS_MAGIC)
		return false;
	*function = cursor_uleb(&body);
	out->unfinished = cursor_uleb(&body);
	out->lost = cursor_uleb(&body);
	out->cost_ns = cursor_uleb(&body);
	out->needed_callers = cursor_uleb(&body);
	return !body.overrun;
}

struct call_cursor calls_of_record(const uint8_t *record)
{
	struct call_cursor cursor = { record_body(record) };
	if (cursor_u64(&cursor.rest) == CALLS_MAGIC)
		cursor.left = cursor_uleb(&cursor.rest);
	return cursor;
}

bool call_cursor_next(struct call_cursor *cursor, struct timed_call *call)
{
	if (!cursor->left)
		return false;
	uint64_t kind = cursor_uleb(&cursor->rest), tid = cursor_uleb(&cursor->rest);
	uint64_t step = cursor_uleb(&cursor->rest), length = cursor_uleb(&cursor->rest);
	cursor->last_end += step >> 1 ^ -(step & 1);
	if (cursor->rest.overrun || length > cursor->last_end || kind / 2 > UINT16_MAX)
		return false;
	cursor->left--;
	*call = (struct timed_call){ cursor->last_end - length, length, (int32_t)tid, kind / 2, kind % 2 };
	return true;
}
