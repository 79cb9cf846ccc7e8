// Reads folded stacks, as in "main;parse;read_[k] 125", into a named profile.
//
// A line that ends in two numbers may be difffolded's. Its first number is read as part of a name only where at most
// half of the lines are such, and the name never occurs without a number.
#pragma once

#include "base/notes.h"
#include "profile/named/named.h"

/// They become one event without a name or samples, in one thread. PATH "-" is standard input.
MUST_USE struct stint_error *named_add_folded(struct named_profile *named, const char *path, const struct notes *notes);
