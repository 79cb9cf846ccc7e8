// The kernel's tracepoints, as tracefs lists them.
#pragma once

#include "event/event.h"

struct tracepoint {
	const char *system, *name;
};

struct tracepoints {
	VECTOR_OF(struct tracepoint);
};

/// Where tracefs is, if this user can read it. It is never mounted for the user.
MUST_USE struct stint_error *tracefs_find(const struct event_roots *roots, const char **tracefs);

/// Adds those that match two globs, in the kernel's order. Their names live in the arena.
MUST_USE struct stint_error *tracepoints_find(struct arena *arena, const char *tracefs, const char *systems,
					      const char *names, struct tracepoints *found);

/// Whether it fires with a user's registers, as system calls and uprobes do. The others are events of the kernel's.
MUST_USE struct stint_error *tracepoint_is_in_user_space(struct arena *arena, const char *tracefs,
							 const struct tracepoint *tracepoint, bool *answer);

MUST_USE struct stint_error *tracepoint_read_id(struct arena *arena, const char *tracefs,
						const struct tracepoint *tracepoint, uint64_t *id);
