// Finds the valid word that is nearest to a mistyped one.
#pragma once

#include "base/error.h"

/// Start with { .typed = WORD }, and offer every valid word.
struct spelling {
	const char *typed;
	/// NULL while nothing was near enough to be worth suggesting.
	const char *nearest;
	size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *valid);

enum {
	MOST_NEAR_NAMES = 3
};

/// The same among many names, of which several may be meant. One that only holds the typed word is near too.
struct near_names {
	const char *typed;
	/// Copies, the nearest first.
	char *names[MOST_NEAR_NAMES];
	size_t distances[MOST_NEAR_NAMES];
};

void near_names_offer(struct near_names *near, const char *valid);

/// Gives ERROR the cure "Did you mean A, B or C?", or OTHERWISE if nothing was near.
MAKES_ERROR struct stint_error *near_names_cure(const struct near_names *near, struct stint_error *error,
						const char *otherwise);
void near_names_release(struct near_names *near);
