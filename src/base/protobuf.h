// Appends fields in the wire format of protocol buffers.
#pragma once

#include "base/text.h"

static inline size_t proto_encode(uint64_t value, uint8_t bytes[static 10])
{
	size_t size = 0;
	for (; value >= 0x80; value >>= 7)
		bytes[size++] = value | 0x80;
	bytes[size++] = value;
	return size;
}

/// Without a field number, as in a packed list.
static inline void proto_varint(struct text *out, uint64_t value)
{
	uint8_t bytes[10];
	text_bytes(out, bytes, proto_encode(value, bytes));
}

static inline void proto_number(struct text *out, uint64_t field, uint64_t value)
{
	proto_varint(out, field << 3);
	proto_varint(out, value);
}

/// Begins a string, a message or a packed list. Append its contents, and then give the result to proto_close().
static inline size_t proto_open(struct text *out, uint64_t field)
{
	proto_varint(out, field << 3 | 2);
	text_char(out, 0);
	return out->count;
}

static inline void proto_close(struct text *out, size_t start)
{
	uint8_t length[10];
	size_t size = out->count - start, more = proto_encode(size, length) - 1;
	if (out->failed || !text_room(out, more))
		return;
	if (more)
		memmove(out->items + start + more, out->items + start, size);
	memcpy(out->items + start - 1, length, more + 1);
	out->count += more;
}

/// Strings must be UTF-8, and their readers print them to terminals.
static inline void proto_name(struct text *out, uint64_t field, const char *name)
{
	size_t start = proto_open(out, field);
	text_utf8_name(out, name);
	proto_close(out, start);
}
