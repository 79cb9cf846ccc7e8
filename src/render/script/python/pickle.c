#include "render/script/python/pickle.h"

#include <endian.h>

enum {
	OP_STOP = '.',
	OP_POP = '0',
	OP_BYTES = 'B',
	OP_INT32 = 'J',
	OP_UINT8 = 'K',
	OP_ASK_READER = 'Q',
	OP_CALL = 'R',
	OP_STRING = 'X',
	OP_GET8 = 'h',
	OP_GET32 = 'j',
	OP_PUT32 = 'r',
	OP_TUPLE_OF_1 = 0x85,
	OP_LONG = 0x8a,
	OP_FRAME = 0x95,
	OP_BYTEARRAY = 0x96,
};

/// An operation, and the low SIZE bytes of its argument.
static inline void put(struct pickler *pickler, uint8_t op, uint64_t argument, size_t size)
{
	char *at = text_room(&pickler->out, 1 + sizeof(argument));
	if (!at)
		return;
	*at = (char)op;
	argument = htole64(argument);
	memcpy(at + 1, &argument, sizeof(argument));
	pickler->out.count += 1 + size;
}

void pickler_release(struct pickler *pickler)
{
	text_release(&pickler->out);
	word_map_release(&pickler->names);
}

void pickle_begin(struct pickler *pickler)
{
	put(pickler, OP_FRAME, 0, sizeof(uint64_t));
	pickler->start = pickler->out.count;
}

void pickle_end(struct pickler *pickler)
{
	put(pickler, OP_STOP, 0, 0);
	uint64_t size = htole64(pickler->out.count - pickler->start);
	if (!pickler->out.failed)
		memcpy(pickler->out.items + pickler->start - sizeof(size), &size, sizeof(size));
	pickler->start = 0;
}

void pickle_fixed_slots(struct pickler *pickler)
{
	for (uint32_t slot = 0; slot < SLOT_SCRATCH; slot++) {
		pickle_unsigned(pickler, slot);
		put(pickler, OP_ASK_READER, 0, 0);
		pickle_keep(pickler, slot);
		put(pickler, OP_POP, 0, 0);
	}
}

void pickle_forget(struct pickler *pickler)
{
	pickler->slots = 0;
	word_map_clear(&pickler->names);
}

/// The first SIZE bytes of a number in two's complement.
static void put_long(struct pickler *pickler, uint64_t high, uint64_t low, size_t size)
{
	put(pickler, OP_LONG, size, 1);
	text_bytes(&pickler->out, (uint64_t[]){ htole64(low), htole64(high) }, size);
}

void pickle_signed(struct pickler *pickler, int64_t value)
{
	if (value == (uint8_t)value)
		put(pickler, OP_UINT8, value, 1);
	else if (value == (int32_t)value)
		put(pickler, OP_INT32, value, sizeof(int32_t));
	else
		put_long(pickler, 0, value, sizeof(value));
}

void pickle_unsigned(struct pickler *pickler, uint64_t value)
{
	if (value <= INT64_MAX)
		pickle_signed(pickler, (int64_t)value);
	else
		put_long(pickler, 0, value, sizeof(value) + 1);
}

void pickle_wide(struct pickler *pickler, uint64_t high, uint64_t low)
{
	put_long(pickler, high, low, sizeof(high) + sizeof(low));
}

static void put_counted(struct pickler *pickler, uint8_t op, size_t count_size, struct cursor bytes)
{
	put(pickler, op, cursor_left(&bytes), count_size);
	text_bytes(&pickler->out, bytes.at, cursor_left(&bytes));
}

void pickle_bytes(struct pickler *pickler, struct cursor bytes)
{
	put_counted(pickler, OP_BYTES, sizeof(uint32_t), bytes);
}

void pickle_bytearray(struct pickler *pickler, struct cursor bytes)
{
	put_counted(pickler, OP_BYTEARRAY, sizeof(uint64_t), bytes);
}

void pickle_letters(struct pickler *pickler, struct cursor letters)
{
	uint8_t all_bits = 0;
	for (const uint8_t *at = letters.at; at < letters.end; at++)
		all_bits |= *at;
	if (all_bits <= INT8_MAX) {
		put_counted(pickler, OP_STRING, sizeof(uint32_t), letters);
		return;
	}
	SCOPED(text) given = { 0 }, valid = { 0 };
	text_bytes(&given, letters.at, cursor_left(&letters));
	text_utf8_name(&valid, text_string(&given));
	put_counted(pickler, OP_STRING, sizeof(uint32_t), cursor_over(valid.items, valid.count));
	pickler->out.failed |= given.failed || valid.failed;
}

void pickle_string(struct pickler *pickler, const char *string)
{
	pickle_letters(pickler, cursor_over(string, strlen(string)));
}

void pickle_name(struct pickler *pickler, const char *name)
{
	if (!word_map_reserve(&pickler->names, 1)) {
		pickler->out.failed = true;
		return;
	}
	struct word_pair *known = word_map_slot(&pickler->names, (uintptr_t)name);
	if (LIKELY(known->word)) {
		pickle_again(pickler, known->value);
		return;
	}
	word_map_put(&pickler->names, known, (uintptr_t)name, pickle_take_slots(pickler, 1));
	pickle_string(pickler, name);
	pickle_keep(pickler, known->value);
}

void pickle_keep(struct pickler *pickler, uint32_t slot)
{
	put(pickler, OP_PUT32, slot, sizeof(slot));
}

void pickle_again(struct pickler *pickler, uint32_t slot)
{
	if (slot <= UINT8_MAX)
		put(pickler, OP_GET8, slot, 1);
	else
		put(pickler, OP_GET32, slot, sizeof(slot));
}

void pickle_template_begin(struct pickler *pickler)
{
	pickle_again(pickler, SLOT_COPY);
	pickle_op(pickler, PICKLE_DICT);
	pickle_op(pickler, PICKLE_MARK);
}

void pickle_template_end(struct pickler *pickler, uint32_t slot)
{
	pickle_op(pickler, PICKLE_SET_ALL);
	put(pickler, OP_TUPLE_OF_1, 0, 0);
	pickle_keep(pickler, slot);
	put(pickler, OP_CALL, 0, 0);
}

void pickle_template_copy(struct pickler *pickler, uint32_t slot)
{
	pickle_again(pickler, SLOT_COPY);
	pickle_again(pickler, slot);
	put(pickler, OP_CALL, 0, 0);
}

void pickle_text_item(struct pickler *pickler, const char *key, struct text *text)
{
	pickle_name(pickler, key);
	pickle_string(pickler, text_string(text));
	pickler->out.failed |= text->failed;
	text->count = 0;
}
