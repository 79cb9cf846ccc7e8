// An argument of a `print fmt`, as a tree that needs no names looked up and no numbers parsed.
//
// Arithmetic is libtraceevent's, so that the text is perf's: every value is 64 bits without a sign, and a cast only
// drops bits. What has no value, such as a division by zero, is 0.
#pragma once

#include "perfdata/trace/format.h"

enum term_kind {
	/// Has a number and a text, as it may be printed either way.
	TERM_CONSTANT,
	TERM_FIELD,
	/// Of the field, at the first operand.
	TERM_ELEMENT,
	TERM_LENGTH,
	TERM_CHOICE,
	TERM_OPERATOR,

	// These are only text. Names stand for the first operand; the others show as much of the field as that says.
	TERM_FLAGS,
	TERM_SYMBOL,
	TERM_SPACED_HEX,
	TERM_HEX,
	/// The second operand is the size of an element.
	TERM_ARRAY,
	TERM_BITMASK,
	TERM_CPU_LIST,
};

struct term_label {
	uint64_t value;
	const char *name;
};

struct print_term {
	enum term_kind kind;
	/// Its one or two letters, by OPERATOR().
	unsigned operator;
	struct trace_field field;
	const struct print_term *operands[3];
	uint64_t number;
	/// A constant's, or what stands between flags.
	const char *text;
	struct {
		const struct term_label *items;
		size_t count;
	} names;
};

struct term_maker {
	struct arena *arena;
	const struct trace_format *format;
	bool no_memory;
	/// An argument names a field that the format lacks, or is nested beyond reason.
	bool senseless;
	unsigned depth;
};

struct tep_print_arg;

/// Never NULL: look at the maker afterwards.
const struct print_term *term_from(struct term_maker *maker, const struct tep_print_arg *argument);

/// The field under an argument's casts, or NULL if it is anything else.
const struct trace_field *term_field_of(const struct term_maker *maker, const struct tep_print_arg *argument);

uint64_t term_compute(const struct print_term *term, const struct cursor *raw);

static inline uint64_t term_number(const struct print_term *term, const struct cursor *raw)
{
	if (LIKELY(term->kind == TERM_FIELD))
		return trace_bits(&term->field, *raw);
	return term->kind == TERM_CONSTANT ? term->number : term_compute(term, raw);
}
