// A `print fmt`, compiled: a list of steps, each some fixed text and then one value.
#pragma once

#include "perfdata/trace/term.h"

enum conversion {
	CONVERT_NOTHING,
	// These three have a fast path.
	CONVERT_SIGNED,
	CONVERT_UNSIGNED,
	CONVERT_HEX,

	CONVERT_UPPER_HEX,
	CONVERT_OCTAL,
	CONVERT_LETTER,
	CONVERT_STRING,
	CONVERT_POINTER,
	/// By its type alone, where the `print fmt` makes no sense.
	CONVERT_BARE_FIELD,
};

enum {
	/// A width can come from the payload. No kernel prints a longer line than this.
	MOST_WIDTH = 4096,
	NO_PRECISION = -1
};

/// What stands between printf's % and its length.
struct padding {
	int width, precision;
	bool left, zeros, alternate;
	/// What a number that is not negative starts with, or 0.
	char sign;
};

struct print_step {
	/// Already escaped, and fit for put_padded().
	const char *before;
	size_t before_size;
	enum conversion conversion;
	/// The bytes of a number that count.
	uint8_t size;
	/// Whether it has no padding of any kind.
	bool is_plain;
	/// What follows %p, such as "I6c".
	char form[8];
	struct padding padding;
	/// NULL, unless a * stands for them.
	const struct print_term *width, *precision;
	const struct print_term *value;
	/// Set if the value is just a field.
	const struct trace_field *field;
};

struct tep_print_fmt;

/// Gives the format its steps, from what libtraceevent parsed. If that is NULL, they show each field by name.
MUST_USE struct stint_error *steps_compile(struct arena *arena, const struct tep_print_fmt *parsed,
					   struct trace_format *format);
