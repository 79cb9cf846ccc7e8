// Goes by the names in a profile's call chains: gives each pile its parent, and moves samples up to a caller.
#pragma once

#include "profile/profile.h"

/// Each pattern is an extended regular expression, or NULL.
struct caller_patterns {
	/// The first function of a chain that matches is the trait of `parent_key`.
	const char *parent;
	/// That is the outermost one, not the innermost.
	bool from_root;
	/// What a function that matches has called counts as its own.
	const char *ignored_callees;
};

MUST_USE struct stint_error *caller_pattern_check(const char *pattern);

MUST_USE struct stint_error *profile_match_callers(struct profile *profile, const struct caller_patterns *patterns);
