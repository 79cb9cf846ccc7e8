// Keeps a rewrite from harming what it reads.
#pragma once

#include "base/error.h"

/// Fails if writing OUTPUT would change INPUT: if it is that file by any name, lies in that directory, or would push
/// what is there now onto it as OUTPUT.old.
MUST_USE struct stint_error *require_distinct(const char *input, const char *output);
