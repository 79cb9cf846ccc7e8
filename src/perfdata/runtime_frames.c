#include "perfdata/runtime_frames.h"

#include "base/protobuf.h"
#include "perfdata/encode.h"

static void encode_name(struct text *out, const char *name)
{
	text_bytes(out, name, strnlen(name, PATH_MAX));
	text_char(out, '\0');
}

void encode_runtime_function(struct text *out, const struct runtime_function *function)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, RUNTIME_FUNCTION_MAGIC);
	proto_varint(out, function->number);
	proto_varint(out, function->first_line);
	encode_name(out, function->name);
	encode_name(out, function->file);
	encode_ignored_record_end(out, start);
}

void encode_interpreter(struct text *out, const char *path)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, INTERPRETER_MAGIC);
	encode_name(out, path);
	encode_ignored_record_end(out, start);
}

bool decode_runtime_function(const uint8_t *record, struct runtime_function *out)
{
	struct cursor body = record_body(record);
	if (cursor_u64(&body) != RUNTIME_FUNCTION_MAGIC)
		return false;
	out->number = cursor_uleb(&body);
	out->first_line = cursor_uleb(&body);
	out->name = cursor_string(&body);
	out->file = cursor_string(&body);
	return !body.overrun && out->number < MOST_RUNTIME_FUNCTIONS;
}

bool decode_interpreter(const uint8_t *record, const char **path)
{
	struct cursor body = record_body(record);
	if (cursor_u64(&body) != INTERPRETER_MAGIC)
		return false;
	*path = cursor_string(&body);
	return !body.overrun;
}

bool names_runtime_frames(const uint8_t *record)
{
	struct cursor body = record_body(record);
	uint64_t magic = record_type(record) == RECORD_EVENT_TYPE ? cursor_u64(&body) : 0;
	return magic == RUNTIME_FUNCTION_MAGIC || magic == INTERPRETER_MAGIC;
}
