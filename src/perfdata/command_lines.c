#include "perfdata/command_lines.h"

#include "base/protobuf.h"
#include "perfdata/encode.h"

void encode_command_line(struct text *out, const struct command_line_record *command)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, COMMAND_LINE_MAGIC);
	proto_varint(out, command->time);
	proto_varint(out, (uint32_t)command->pid);
	text_bytes(out, command->line, strlen(command->line) + 1);
	encode_ignored_record_end(out, start);
}

bool decode_command_line(const uint8_t *record, struct command_line_record *out)
{
	struct cursor body = record_body(record);
	if (cursor_u64(&body) != COMMAND_LINE_MAGIC)
		return false;
	out->time = cursor_uleb(&body);
	out->pid = (int32_t)cursor_uleb(&body);
	out->line = cursor_string(&body);
	return !body.overrun;
}
