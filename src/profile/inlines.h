// Puts inlined functions into a profile's call chains.
#pragma once

#include "profile/profile.h"

/// Replaces each frame of a chain with the frames of its source. A leaf stays the real function, as its Self does.
MUST_USE struct stint_error *profile_expand_inlines(struct profile *profile);
