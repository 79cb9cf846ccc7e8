// The variables in which a command's environment differs from ours. Ours is never changed.
#pragma once

#include "base/error.h"
#include "base/vector.h"

/// Each item is NAME=VALUE. A zeroed one changes nothing.
struct environment {
	VECTOR_OF(char *);
};

/// What the command would get, or NULL. It lasts until NAME is set again.
const char *environment_get(const struct environment *environment, const char *name);

MUST_USE struct stint_error *environment_set(struct environment *environment, const char *name, const char *value);

/// For a list such as LD_PRELOAD: puts PIECE before what the command would get, with SEPARATOR between them.
MUST_USE struct stint_error *environment_prepend(struct environment *environment, const char *name, const char *piece,
						 char separator);

/// All the variables, for exec, or NULL if there is no memory. The caller frees the array alone.
char **environment_whole(const struct environment *environment);

void environment_release(struct environment *environment);
