// Python's values, written in its pickle format, which the interpreter turns into objects in C.
//
// Nothing here can name a class or a function. The only one that a pickle calls is dict.copy, which the reader hands
// out, so whatever a recording holds arrives as strings, bytes and numbers.
//
// One reader loads all of a pickler's pickles, and keeps its *slots* from each to the next. A name, or the constant
// part of a dictionary, is thus sent once.
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "base/word_map.h"

enum pickle_op {
	PICKLE_MARK = '(',
	PICKLE_NONE = 'N',
	PICKLE_LIST = ']',
	PICKLE_DICT = '}',
	/// These three take all that follows the last mark.
	PICKLE_TUPLE = 't',
	PICKLE_APPEND_ALL = 'e',
	PICKLE_SET_ALL = 'u',
	PICKLE_SET_ONE = 's',
	PICKLE_TUPLE_OF_3 = 0x87,
	PICKLE_TRUE = 0x88,
	PICKLE_FALSE = 0x89,
};

enum pickle_slot {
	SLOT_COPY,
	/// What perf's handlers know as `context`.
	SLOT_CONTEXT,
	SLOT_SCRATCH,
	FIXED_SLOTS
};

/// A zeroed one is empty. Want of memory shows in `out`.
struct pickler {
	struct text out;
	/// Where the open pickle's body starts, or 0.
	size_t start;
	/// How many are taken, beyond the fixed ones.
	uint32_t slots;
	/// From a name's address to its slot.
	struct word_map names;
};

void pickler_release(struct pickler *pickler);

/// One value goes between them.
void pickle_begin(struct pickler *pickler);
void pickle_end(struct pickler *pickler);

/// Has the reader fill SLOT_COPY and SLOT_CONTEXT. It leaves no value.
void pickle_fixed_slots(struct pickler *pickler);

/// The first of so many new slots. It is never 0.
static inline uint32_t pickle_take_slots(struct pickler *pickler, uint32_t count)
{
	return FIXED_SLOTS + (pickler->slots += count) - count;
}

/// Frees all but the fixed slots.
void pickle_forget(struct pickler *pickler);

static inline void pickle_op(struct pickler *pickler, enum pickle_op op)
{
	text_char(&pickler->out, (char)op);
}

static inline void pickle_bool(struct pickler *pickler, bool value)
{
	pickle_op(pickler, value ? PICKLE_TRUE : PICKLE_FALSE);
}

void pickle_unsigned(struct pickler *pickler, uint64_t value);
void pickle_signed(struct pickler *pickler, int64_t value);
/// HIGH * 2**64 + LOW, where HIGH is below 2**63.
void pickle_wide(struct pickler *pickler, uint64_t high, uint64_t low);

void pickle_bytes(struct pickler *pickler, struct cursor bytes);
void pickle_bytearray(struct pickler *pickler, struct cursor bytes);

/// ASCII stays as it is, and anything else goes through text_utf8_name().
void pickle_letters(struct pickler *pickler, struct cursor letters);
void pickle_string(struct pickler *pickler, const char *string);
/// Likewise for a string that neither moves nor changes while the pickler lives.
void pickle_name(struct pickler *pickler, const char *name);

/// Keeps the last value in a slot, and gives it again.
void pickle_keep(struct pickler *pickler, uint32_t slot);
void pickle_again(struct pickler *pickler, uint32_t slot);

/// The items between them become a slot's template, and the value is a copy of that.
void pickle_template_begin(struct pickler *pickler);
void pickle_template_end(struct pickler *pickler, uint32_t slot);
/// Another copy.
void pickle_template_copy(struct pickler *pickler, uint32_t slot);

// A key and its value.

static inline void pickle_number_item(struct pickler *pickler, const char *key, uint64_t value)
{
	pickle_name(pickler, key);
	pickle_unsigned(pickler, value);
}

static inline void pickle_name_item(struct pickler *pickler, const char *key, const char *name)
{
	pickle_name(pickler, key);
	pickle_name(pickler, name);
}

static inline void pickle_op_item(struct pickler *pickler, const char *key, enum pickle_op op)
{
	pickle_name(pickler, key);
	pickle_op(pickler, op);
}

/// It empties TEXT.
void pickle_text_item(struct pickler *pickler, const char *key, struct text *text);
