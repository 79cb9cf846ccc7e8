#include "perfdata/wait_causes.h"

#include "base/protobuf.h"
#include "perfdata/encode.h"

enum {
	/// With these, the rest of a record always has room.
	MOST_NAME_BYTES = 4096,
	MOST_FRAMES = 4096,
};

static void encode_name(struct text *out, const char *name)
{
	text_bytes(out, name, strnlen(name, MOST_NAME_BYTES));
	text_bytes(out, "", 1);
}

static void encode_chain(struct text *out, struct words chain)
{
	bool is_cut = chain.count > MOST_FRAMES;
	proto_varint(out, MIN(chain.count, MOST_FRAMES));
	text_bytes(out, chain.bytes, (is_cut ? MOST_FRAMES - 1 : chain.count) * sizeof(uint64_t));
	if (is_cut)
		encode_u64(out, TRUNCATED_FRAME);
}

void encode_wait_cause(struct text *out, const struct wait_cause *cause, const struct length_group *groups)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, WAIT_CAUSE_MAGIC);
	proto_varint(out, cause->time);
	proto_varint(out, (uint32_t)cause->tid);
	proto_varint(out, cause->waker.kind);
	proto_varint(out, (uint32_t)cause->waker.pid);
	proto_varint(out, (uint32_t)cause->waker.tid);
	encode_name(out, cause->waker.name);
	encode_chain(out, cause->waker.chain);
	proto_varint(out, cause->object.kind);
	proto_varint(out, cause->object.number);
	encode_name(out, cause->object.name);
	proto_varint(out, cause->group_count);
	for (uint64_t i = 0; i < cause->group_count; i++) {
		proto_varint(out, groups[i].count);
		proto_varint(out, groups[i].longest_ns);
	}
	encode_ignored_record_end(out, start);
}

static unsigned decode_kind(struct cursor *body, unsigned count)
{
	uint64_t kind = cursor_uleb(body);
	return kind < count ? (unsigned)kind : 0;
}

bool decode_wait_cause(const uint8_t *record, struct wait_cause *out)
{
	struct cursor body = record_body(record);
	if (cursor_u64(&body) != WAIT_CAUSE_MAGIC)
		return false;
	out->time = cursor_uleb(&body);
	out->tid = (int32_t)cursor_uleb(&body);
	out->waker.kind = decode_kind(&body, WAKER_KIND_COUNT);
	out->waker.pid = (int32_t)cursor_uleb(&body);
	out->waker.tid = (int32_t)cursor_uleb(&body);
	out->waker.name = cursor_string(&body);
	uint64_t frames = cursor_uleb(&body);
	out->waker.chain = cursor_words(&body, frames);
	out->object.kind = decode_kind(&body, OBJECT_KIND_COUNT);
	out->object.number = cursor_uleb(&body);
	out->object.name = cursor_string(&body);
	out->group_count = cursor_uleb(&body);
	out->groups = body;
	return !body.overrun;
}

bool wait_cause_next_group(struct wait_cause *cause, struct length_group *out)
{
	if (!cause->group_count)
		return false;
	cause->group_count--;
	out->count = cursor_uleb(&cause->groups);
	out->longest_ns = cursor_uleb(&cause->groups);
	return !cause->groups.overrun;
}
