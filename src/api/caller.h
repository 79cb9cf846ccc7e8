// What every part of the public interface takes from its caller: sized structs, flags, a note handler, its threads.
#pragma once

#include "kernel/target.h"
#include "stint/stint.h"

#include <pthread.h>

/// Fills in *OURS from a struct of any release, which may be NULL. Such a struct must not end in padding, where a later
/// member could land.
#define TAKE_SIZED(theirs, ours) take_sized(theirs, sizeof(*(ours)), ours)
MUST_USE struct stint_error *take_sized(const void *theirs, size_t our_size, void *ours);

MUST_USE struct stint_error *require_known_flags(unsigned flags, unsigned known);

/// WHAT names the argument in the message.
static inline MUST_USE struct stint_error *require_given(const void *argument, const char *what)
{
	return argument ? NULL : error_new(STINT_ERROR_USAGE, "%s is NULL", what);
}

/// Passes the library's notes to a handler, one at a time.
struct note_relay {
	struct notes notes;
	stint_note_handler *handler;
	void *context;
	pthread_mutex_t lock;
};

/// HANDLER may be NULL. The relay must not move afterwards.
void note_relay_init(struct note_relay *relay, stint_note_handler *handler, void *context);

struct own_target {
	/// Points into the struct.
	struct target_options options;
	char id[16];
};

/// Names the calling thread, or its process. FLAGS are of enum stint_region_flag.
MUST_USE struct stint_error *own_target_init(struct own_target *target, unsigned flags);
