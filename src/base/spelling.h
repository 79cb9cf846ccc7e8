// Finds the valid word that is nearest to a mistyped one.
#pragma once

#include "base/macros.h"

/// Start with { .typed = WORD }, and offer every valid word.
struct spelling {
	const char *typed;
	/// NULL while nothing was near enough to be worth suggesting.
	const char *nearest;
	size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *valid);
