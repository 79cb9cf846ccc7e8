// A tracepoint's fields. Bind one by name, once for an event; then any thread reads it from a sample's raw data:
//
//	const struct trace_field *pid = trace_field_named(event->trace, "prev_pid"); // NULL if there is none
//	int32_t tid = (int32_t)trace_number(pid, sample_raw(seen->format, &seen->sample));
//
// Every read is checked against the data's length. What lies outside it reads as 0, or as empty.
#pragma once

#include "base/cursor.h"

enum trace_field_kind {
	TRACE_INTEGER,
	TRACE_POINTER,
	TRACE_STRING,
	/// Anything else, as `element_size` bytes at a time.
	TRACE_ARRAY,
};

enum trace_field_storage {
	TRACE_IN_PLACE,
	/// The field is a word with a length and an offset: from the data's start, or from the word's end.
	TRACE_DATA_LOC,
	TRACE_REL_LOC,
};

struct trace_field {
	const char *name;
	enum trace_field_kind kind;
	enum trace_field_storage storage;
	/// A size of 0 is an array that takes the rest of the data.
	uint16_t offset, size, element_size;
	bool is_signed, swapped;
	/// How its type alone would have it printed.
	bool may_be_text, shows_as_hex;
};

static inline bool trace_field_is_number(const struct trace_field *field)
{
	return field->kind == TRACE_INTEGER || field->kind == TRACE_POINTER;
}

/// Whether RAW is long enough to have the field.
static inline bool trace_has(const struct trace_field *field, struct cursor raw)
{
	return (size_t)field->offset + field->size <= cursor_left(&raw);
}

/// An unsigned number of 1, 2, 4 or 8 bytes. Any other size gives 0.
static inline uint64_t trace_load(const uint8_t *at, size_t size, bool swapped)
{
	if (size == 4)
		return swapped ? __builtin_bswap32(load_u32(at)) : load_u32(at);
	if (size == 8)
		return swapped ? __builtin_bswap64(load_u64(at)) : load_u64(at);
	if (size == 2)
		return swapped ? __builtin_bswap16(load_u16(at)) : load_u16(at);
	return size == 1 ? *at : 0;
}

/// The field's bytes as a number, with no regard to its sign.
static inline uint64_t trace_bits(const struct trace_field *field, struct cursor raw)
{
	return LIKELY(trace_has(field, raw)) ? trace_load(raw.at + field->offset, field->size, field->swapped) : 0;
}

static inline uint64_t extend_sign(uint64_t value, size_t size)
{
	unsigned spare = size && size < 8 ? 64 - 8 * size : 0;
	return (uint64_t)((int64_t)(value << spare) >> spare);
}

/// An integer or pointer. A signed one is extended to 64 bits, so cast it to int64_t.
static inline uint64_t trace_number(const struct trace_field *field, struct cursor raw)
{
	uint64_t bits = trace_bits(field, raw);
	return field->is_signed ? extend_sign(bits, field->size) : bits;
}

/// The bytes of the value, wherever they are stored. The cursor knows their byte order.
ALWAYS_INLINE struct cursor trace_bytes(const struct trace_field *field, struct cursor raw)
{
	size_t all = cursor_left(&raw), start = field->offset, size = field->size ? field->size : all - MIN(all, start);
	if (field->storage != TRACE_IN_PLACE) {
		uint32_t location = trace_bits(field, raw);
		start = (location & UINT16_MAX) + (field->storage == TRACE_REL_LOC ? start + size : 0);
		size = location >> 16;
	}
	struct cursor bytes = start + size <= all ? cursor_over(raw.at + start, size) : cursor_over(NULL, 0);
	bytes.swapped = field->swapped;
	return bytes;
}

/// A string's letters, which stay in the data and need not be followed by a NUL.
static inline struct cursor trace_string(const struct trace_field *field, struct cursor raw)
{
	struct cursor letters = trace_bytes(field, raw);
	letters.end = letters.at + strnlen((const char *)letters.at, cursor_left(&letters));
	return letters;
}

static inline size_t trace_element_count(const struct trace_field *field, struct cursor raw)
{
	struct cursor bytes = trace_bytes(field, raw);
	return cursor_left(&bytes) / field->element_size;
}

/// One of an array's numbers, as trace_number() gives it.
static inline uint64_t trace_element(const struct trace_field *field, struct cursor raw, size_t index)
{
	if (index >= trace_element_count(field, raw))
		return 0;
	const uint8_t *at = trace_bytes(field, raw).at + index * field->element_size;
	uint64_t bits = trace_load(at, field->element_size, field->swapped);
	return field->is_signed ? extend_sign(bits, field->element_size) : bits;
}
