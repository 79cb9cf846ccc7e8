// The arithmetic of a metric, in the part of Python that Intel's and Arm's tables use:
//
//     choice  = compare ["if" compare "else" choice]
//     compare = sum [("<" | ">" | "<=" | ">=") sum]
//     sum     = product {("+" | "-") product}
//     product = factor {("*" | "/") factor}
//     factor  = NUMBER | NAME | "-" factor | "(" choice ")" | ("min" | "max") "(" choice {"," choice} ")"
//
// NAN stands for what is not known. It passes through everything, min and max too, but a branch that is not taken.
// A division by zero gives it. So a missing count can never look like 0.
#pragma once

#include "base/arena.h"
#include "base/error.h"

/// It lives in the arena that it was parsed with. One thread at a time may work it out.
struct formula {
	/// Each follows those that it uses, so the last is the result.
	struct formula_step *steps;
	size_t step_count;
	/// In the order of their first use.
	const char **names;
	size_t name_count;
};

MUST_USE struct stint_error *formula_parse(struct arena *arena, const char *text, struct formula *formula);

/// VALUES has one for each name.
double formula_value(const struct formula *formula, const double *values);

/// Sets NEEDED for each name that can change the result, given the VALUES that are not NAN.
void formula_find_needs(const struct formula *formula, const double *values, bool *needed);

/// The length of the name that TEXT starts with, or 0.
size_t formula_name_length(const char *text);
